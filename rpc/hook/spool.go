package hook

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/rpc/folder"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// A spool is the folder of one session's events that are yet to be recorded. Each is a file that holds a
// forebear.v1.Event, named for its time.
type spool string

const spooled = ".event"

func spoolOf(parent, session string) spool {
	digest := sha256.Sum256([]byte(session))
	return spool(filepath.Join(parent, hex.EncodeToString(digest[:16])))
}

func (s spool) keep(event monitor.Event) error {
	data, err := proto.Marshal(wire.EncodeEvent(event))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	name := fmt.Sprintf("%020d-%s%s", time.Now().UnixNano(), event.ID, spooled)
	return folder.WritePrivate(filepath.Join(string(s), name), func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}

// drain records the waiting events in order. Another hook may be draining too.
func (s spool) drain(ctx context.Context, session *client.Session) error {
	files, err := os.ReadDir(string(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != spooled {
			continue
		}
		if err := send(ctx, session, filepath.Join(string(s), file.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func send(ctx context.Context, session *client.Session, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var stored pb.Event
	if err := proto.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	// A conflict is the same event, recorded with other inputs by an attempt that seemed to fail.
	if err := record(ctx, session, wire.DecodeEvent(&stored)); err != nil && connect.CodeOf(err) != connect.CodeAlreadyExists {
		return err
	}
	return os.Remove(path)
}
