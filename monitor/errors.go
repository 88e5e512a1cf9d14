package monitor

import (
	"errors"

	"github.com/forebear-dev/forebear/graph"
	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/wire"
)

// The kinds of error, for errors.Is. No error repeats a message's text or an argument's value.
var (
	// ErrInvalid is a malformed event, request, id or query, or an event whose input is unknown.
	ErrInvalid = graph.ErrInvalid
	// ErrNotFound is a session, node, decision, approval, policy or key that does not exist.
	ErrNotFound = graph.ErrNotFound
	// ErrConflict is an id in use for something else, or an approval that is no longer pending.
	ErrConflict = graph.ErrConflict
	// ErrEnded is a write to a session that has ended.
	ErrEnded = errors.New("the session has ended")
	// ErrSelfApproval is an approval settled by the principal that asked for it.
	ErrSelfApproval = errors.New("an approval must be settled by a different principal")
	// ErrStorage is a failed or full disk. After it, everything fails until the process is restarted.
	ErrStorage = kv.ErrFailed
	// ErrCorrupt is stored data that does not decode, or a decision log that does not verify.
	ErrCorrupt = wire.ErrCorrupt
	// ErrLocked is a data folder that another monitor has open.
	ErrLocked = kv.ErrLocked
	// ErrClosed is any use of a closed monitor.
	ErrClosed = kv.ErrClosed
)

func refuse(kind error, format string, args ...any) error { return graph.Refuse(kind, format, args...) }
