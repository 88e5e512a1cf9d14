// Package folder keeps the small files that sit beside the store in a data folder: the tokens, the key
// that seals credentials, and the URL of the server that is running on it.
package folder

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// A Folder is the path of a data folder.
type Folder string

const (
	urlFile     = "server.url"
	lockFile    = "server.lock"
	sealingFile = "credentials.key"
)

// Named is the folder at a path. An empty path is the user's own: $FOREBEAR_DATA, or else ~/.forebear.
func Named(path string) (Folder, error) {
	if path = cmp.Or(path, os.Getenv("FOREBEAR_DATA")); path != "" {
		return Folder(path), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("name a data folder with --data: %w", err)
	}
	return Folder(filepath.Join(home, ".forebear")), nil
}

// Make makes the folder, private to the user, if it is missing.
func (f Folder) Make() error { return os.MkdirAll(string(f), 0o700) }

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

func (f Folder) read(name string) (string, error) {
	text, err := os.ReadFile(f.path(name))
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF")), err
}

func (f Folder) write(name, line string) error {
	return WritePrivate(f.path(name), func(file *os.File) error {
		_, err := file.WriteString(line + "\n")
		return err
	})
}

// WritePrivate makes a file of mode 0600 that appears whole or not at all.
func WritePrivate(path string, fill func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(fill(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// Token reads the token of a role, which is admin or agent.
func (f Folder) Token(role string) (string, error) { return f.read(role + ".token") }

// SetToken writes the token of a role.
func (f Folder) SetToken(role, token string) error { return f.write(role+".token", token) }

// SealingKey is the key that seals credentials. It is made on first use.
func (f Folder) SealingKey() (key [32]byte, err error) {
	text, err := f.read(sealingFile)
	if errors.Is(err, fs.ErrNotExist) {
		rand.Read(key[:])
		return key, f.write(sealingFile, hex.EncodeToString(key[:]))
	}
	if err != nil {
		return key, err
	}
	decoded, err := hex.DecodeString(text)
	if err != nil || len(decoded) != len(key) {
		return key, fmt.Errorf("%s is damaged: it should be %d hexadecimal digits", f.path(sealingFile), 2*len(key))
	}
	return [32]byte(decoded), nil
}

// Announce publishes the URL of the folder's server, until it calls withdraw or dies.
func (f Folder) Announce(url string) (withdraw func(), err error) {
	if err := f.write(urlFile, url); err != nil {
		return nil, err
	}
	lock := flock.New(f.path(lockFile))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return func() {
		_ = os.Remove(f.path(urlFile)) // URL ignores one that is left behind.
		_ = lock.Close()
	}, nil
}

// URL is that of the server running on the folder, or empty. It asks the lock, since the port of a server
// that was killed may now be another program's, which must not be sent a token.
func (f Folder) URL() (string, error) {
	url, err := f.read(urlFile)
	if err == nil {
		lock := flock.New(f.path(lockFile), flock.SetFlag(os.O_RDONLY))
		defer lock.Close()
		var free bool
		if free, err = lock.TryRLock(); free {
			return "", nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return url, err
}
