package sasy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	pb "github.com/forebear-dev/forebear/rpc/sasy/sasypb"
)

// A snapshot is one version of a message, and each version is a node. Its id is
//
//	sasy:mv1:<who named the message, and how>:<its content><its dependencies>
//
// with a hash for each part. So recording it again changes nothing, and a reference to it is checked
// without reading it. Clients insist on the prefix.
const versionPrefix = "sasy:mv1:"

// ResolveSnapshots records new versions of messages and checks references to old ones, all or none.
func (s *Service) ResolveSnapshots(ctx context.Context, request *pb.EventSnapshots) (*pb.IDs, error) {
	session, err := s.session(ctx, request.SessionId)
	if err != nil {
		return nil, err
	}
	names, edges := make([]string, len(request.Snapshots)), make([][]*pb.Edge, len(request.Snapshots))
	for i, snapshot := range request.Snapshots {
		names[i], edges[i] = snapshot.Event.GetId(), snapshot.Dependencies
	}
	order, places, err := inOrder(names, edges)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(names))
	var events []monitor.Event
	bases := map[string]bool{}
	for _, i := range order {
		snapshot := request.Snapshots[i]
		stem, err := versionStem(session.ID(), auth.Caller(ctx).Principal, snapshot)
		if err != nil {
			return nil, err
		}
		if snapshot.BaseId != "" {
			bases[snapshot.BaseId] = true
		}
		if ids[i] = snapshot.BaseId; snapshot.ReuseDependencies {
			continue
		}
		for _, edge := range snapshot.Dependencies {
			if source, inBatch := places[edge.Source]; inBatch {
				edge.Source = ids[source]
			}
		}
		event, err := decodeEvent("", snapshot.Event, snapshot.Dependencies)
		if err != nil {
			return nil, err
		}
		event.ID = stem + hash(append([]string{event.Metadata}, event.Inputs...)...)[:halfHash]
		ids[i], events = event.ID, append(events, event)
	}
	if err := requireRecorded(session, bases); err != nil || len(events) == 0 {
		return &pb.IDs{Ids: ids}, err
	}
	return &pb.IDs{Ids: ids}, s.core.Store(ctx, session, events...)
}

// ResolveEvents is ResolveSnapshots, under the name that clients use when they send references in full.
func (s *Service) ResolveEvents(ctx context.Context, request *pb.EventSnapshots) (*pb.IDs, error) {
	return s.ResolveSnapshots(ctx, request)
}

const halfHash = sha256.Size // In hexadecimal digits.

// versionStem is a version's id up to the hash of its dependencies. It checks the snapshot against its base.
func versionStem(session, principal string, snapshot *pb.EventSnapshot) (string, error) {
	name, digest := snapshot.Event.GetId(), snapshot.ContentHash
	if len(digest) == 0 {
		digest = contentDigest(snapshot.Event)
	} else if len(digest) != sha256.Size || !snapshot.ReuseDependencies {
		return "", invalid("the content_hash of %.200q must be a SHA-256, in a reference to a recorded version", name)
	}
	origin := versionPrefix + hash(session, principal, name) + ":"
	stem := origin + hex.EncodeToString(digest)[:halfHash]
	switch {
	case snapshot.ReuseDependencies && (snapshot.BaseId == "" || len(snapshot.Dependencies) > 0):
		return "", invalid("reuse_dependencies of %.200q needs a base_id and no dependencies", name)
	case snapshot.BaseId != "" && !strings.HasPrefix(snapshot.BaseId, origin):
		return "", invalid("the base_id of %.200q is not a version that this principal recorded of it in this session", name)
	case snapshot.ReuseDependencies && !strings.HasPrefix(snapshot.BaseId, stem):
		return "", invalid("the content of %.200q differs from that of its base_id; record it as a new version, with its dependencies", name)
	}
	return stem, nil
}

// contentDigest is the hash that clients send in place of a message that has not changed.
func contentDigest(message *pb.Event) []byte {
	known := func(tool *pb.Tool) *pb.Tool { return &pb.Tool{Name: tool.Name, Arguments: tool.Arguments} }
	content := &pb.Event{Text: message.Text, Agent: message.Agent, Role: message.Role, Entity: message.Entity, Metadata: message.Metadata}
	for _, tool := range message.Tools {
		content.Tools = append(content.Tools, known(tool))
	}
	if message.DerivedFrom != nil {
		content.DerivedFrom = known(message.DerivedFrom)
	}
	// Only invalid UTF-8 could fail, and the request would not have been decoded.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte("sasy:event-content:v1\x00"), content)
	digest := sha256.Sum256(encoded)
	return digest[:]
}

func hash(parts ...string) string {
	digest := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(digest, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func requireRecorded(session *monitor.Session, bases map[string]bool) error {
	if len(bases) == 0 {
		return nil
	}
	known, err := session.Known(slices.Collect(maps.Keys(bases))...)
	if err == nil && len(known) < len(bases) {
		return invalid("a base_id is not recorded in this session")
	}
	return err
}
