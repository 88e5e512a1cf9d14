package monitor

import "errors"

// The kinds of error, for errors.Is. No error repeats a message's text or an argument's value.
var (
	// ErrInvalid is a malformed event, request, id or query, or an event whose input is unknown.
	ErrInvalid = errors.New("invalid")
	// ErrNotFound is a session, node, decision, approval, policy or key that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict is an id in use for something else, or an approval that is no longer pending.
	ErrConflict = errors.New("conflict")
	// ErrEnded is a write to a session that has ended.
	ErrEnded = errors.New("the session has ended")
	// ErrSelfApproval is an approval settled by the principal that asked for it.
	ErrSelfApproval = errors.New("an approval must be settled by a different principal")
	// ErrStorage is a failed disk. After it, every write and check fails until the store is reopened.
	ErrStorage = errors.New("the store has failed")
	// ErrCorrupt is stored data that does not decode, or a decision log that does not verify.
	ErrCorrupt = errors.New("the stored data is damaged")
	// ErrLocked is a data folder that another monitor has open.
	ErrLocked = errors.New("the data folder is in use")
	// ErrClosed is any use of a closed monitor.
	ErrClosed = errors.New("the monitor is closed")
)
