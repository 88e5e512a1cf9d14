package mcpproxy

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
)

// A History is what one connection has returned. The model's messages are out of sight, so a call is taken to
// depend on all of it.
type History struct {
	Session client.Recorder

	// Shared says that others use the session too, now or after a restart. So the server must be asked what is
	// in it, and must have each event before the client does.
	Shared bool

	mu     sync.Mutex
	tips   []string        // The events that no other depends on.
	unsent []monitor.Event // Those that the client may have, and the engine may not.

	sending sync.Mutex // Held through a flush.
}

const (
	// engineTimeout keeps an engine that has stopped answering from hanging the client.
	engineTimeout = 30 * time.Second
	// An engine might refuse a larger event, which once in the client's hands would block every later call.
	maxUnsentBytes = 256 << 10
)

// inputs is the tips, once the engine has them all.
func (h *History) inputs(ctx context.Context) ([]string, error) {
	if remote, ok := h.Session.(*client.Session); ok && h.Shared {
		ctx, cancel := context.WithTimeout(ctx, engineTimeout)
		defer cancel()
		return remote.Tips(ctx)
	}
	h.mu.Lock()
	tips := append([]string{}, h.tips...)
	h.mu.Unlock()
	return tips, h.flush(ctx)
}

// record returns once the engine has an event.
func (h *History) record(ctx context.Context, event monitor.Event) error {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	event.ID = rand.Text()
	if err := h.Session.Record(ctx, event); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.advance(event)
	return nil
}

// recordSoon spares the client the wait for the engine's disk where it can: only this connection's own next
// check needs the event, and that waits for it.
func (h *History) recordSoon(ctx context.Context, event monitor.Event) error {
	if h.Shared || len(event.Text)+len(event.Args) > maxUnsentBytes {
		return h.record(ctx, event)
	}
	event.ID = rand.Text()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.advance(event)
	h.unsent = append(h.unsent, event)
	go func() { _ = h.flush(context.WithoutCancel(ctx)) }() // The next check tries again, and reports a failure.
	return nil
}

func (h *History) advance(event monitor.Event) {
	h.tips = append(slices.DeleteFunc(h.tips, func(tip string) bool { return slices.Contains(event.Inputs, tip) }), event.ID)
}

func (h *History) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout) // From before the lock, so that waits do not add up.
	defer cancel()
	h.sending.Lock()
	defer h.sending.Unlock()
	h.mu.Lock()
	events := slices.Clone(h.unsent)
	h.mu.Unlock()
	for _, event := range events {
		if err := h.Session.Record(ctx, event); err != nil {
			return err
		}
		h.mu.Lock()
		h.unsent = slices.Delete(h.unsent, 0, 1)
		h.mu.Unlock()
	}
	return nil
}
