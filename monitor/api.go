// Package monitor records what agents read and decides what they may do.
//
//	m, err := monitor.Open("data", monitor.Options{Policy: policy})
//	session, err := m.Session("chat-1")
//	err = session.Record(ctx, monitor.Event{ID: "m1", Role: "user", Text: "Pay invoice 7"})
//	decision, err := session.Check(ctx, monitor.Request{Tool: "pay", Args: `{"id":"7"}`})
//
// Everything is safe for concurrent use.
package monitor

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

var errUnbuilt = errors.New("the monitor is not built yet")

// Options are the settings of a Monitor. The zero value is durable, logs decisions, and denies all that
// no session's own policy allows.
type Options struct {
	Policy *Policy // Applies to every session.
	Shadow *Policy // Evaluated and logged, but not enforced.

	CacheBytes  int           // Bounds what is kept in memory of sessions. Zero means DefaultCacheBytes.
	ApprovalTTL time.Duration // Zero means DefaultApprovalTTL.

	NoDecisionLog bool // Keeps only grants.
	NoApprovals   bool // An Ask creates no pending approval, as suits a replay.
	NoSync        bool // Nothing waits for the disk until Close, as suits a replay.
	MustExist     bool // Open fails with ErrNotFound rather than make a new store.

	// Functions are those that the policies were compiled with, to compile them again from the store.
	Functions []schema.Function

	Now func() time.Time // Nil means time.Now.
	FS  vfs.FS           // Nil means the real file system.
}

// The defaults of Options.
const (
	DefaultCacheBytes  = 256 << 20
	DefaultApprovalTTL = time.Hour
)

// A Monitor is a store of sessions and the policy over them.
type Monitor struct{}

// Open opens or makes the store in a data folder, where other files may sit beside it. With no folder,
// the store is in memory.
func Open(dir string, options Options) (*Monitor, error) { return nil, errUnbuilt }

// OpenTemporary makes a store that never syncs, in a private folder that Close removes. Unlike one in
// memory, it holds histories of any size.
func OpenTemporary(options Options) (*Monitor, error) { return nil, errUnbuilt }

// Close writes what is pending and releases the folder.
func (m *Monitor) Close() error { return errUnbuilt }

// Err is nil while the monitor is open and its disk has not failed.
func (m *Monitor) Err() error { return errUnbuilt }

// SetPolicy replaces the policy of every session, and loses no history. Nil removes it.
func (m *Monitor) SetPolicy(policy *Policy) error { return errUnbuilt }

// SetShadow replaces the shadow policy. Nil removes it.
func (m *Monitor) SetShadow(policy *Policy) error { return errUnbuilt }

// Policy is the monitor's own policy, or nil.
func (m *Monitor) Policy() *Policy { return nil }

// Shadow is the shadow policy, or nil.
func (m *Monitor) Shadow() *Policy { return nil }

// StoredPolicy is a policy that has been in force, by its hash, whichever tenant it came from.
func (m *Monitor) StoredPolicy(hash string) (*Policy, error) { return nil, errUnbuilt }

// Stats are a monitor's gauges and counters.
type Stats struct {
	CachedSessions, CachedBytes int
	Loads, Evictions            uint64
	DiskBytes                   uint64
}

// Stats reads the gauges and counters.
func (m *Monitor) Stats() Stats { return Stats{} }

// Prune deletes each session last written before a time, and returns how many there were.
func (m *Monitor) Prune(ctx context.Context, before time.Time) (int, error) { return 0, errUnbuilt }

// Backup writes a consistent copy of the whole store while it stays in use.
func (m *Monitor) Backup(ctx context.Context, w io.Writer) error { return errUnbuilt }

// Restore makes a store from a backup, in a data folder that has none.
func Restore(dir string, backup io.Reader) error { return errUnbuilt }

// Session opens a session of the default tenant, and makes it if it is new.
func (m *Monitor) Session(id string) (*Session, error) { return nil, errUnbuilt }

// DefaultTenant is the tenant of Monitor.Session.
const DefaultTenant = "default"

// A Tenant is a part of the store that sees nothing of the others.
type Tenant struct{}

// Tenant is the tenant of that name. The empty name is DefaultTenant.
func (m *Monitor) Tenant(name string) Tenant { return Tenant{} }

// Tenants names those that have a session.
func (m *Monitor) Tenants() ([]string, error) { return nil, errUnbuilt }

// SessionOptions are fixed when a session is made, apart from Members and Policy.
type SessionOptions struct {
	Opener  string
	Members []string
	// Policy applies as well as the monitor's, and the stricter verdict wins. It carries its own config.
	Policy *Policy
}

// Create makes a session, or fails with ErrConflict. An empty id is replaced by a random one.
func (t Tenant) Create(id string, options SessionOptions) (*Session, error) { return nil, errUnbuilt }

// Find opens a session, or fails with ErrNotFound. It is cheap enough to call for each request.
func (t Tenant) Find(id string) (*Session, error) { return nil, errUnbuilt }

// Session opens a session, and makes it if it is new.
func (t Tenant) Session(id string) (*Session, error) { return nil, errUnbuilt }

// SessionInfo describes a session.
type SessionInfo struct {
	Tenant, ID string
	Opener     string
	Members    []string
	Policy     string // The hash of its own policy, or empty.

	Created, Updated time.Time
	Ended            time.Time // Zero while it is open.

	Nodes     int
	Decisions uint64 // The highest Seq.
	Denials   uint64
}

// Sessions yields the sessions whose ids follow after, in order of id.
func (t Tenant) Sessions(after string) iter.Seq2[SessionInfo, error] { return nil }

// Approvals yields the approvals whose ids follow after, oldest first. An empty state means any.
func (t Tenant) Approvals(state ApprovalState, after string) iter.Seq2[Approval, error] { return nil }

// Approval finds one approval.
func (t Tenant) Approval(id string) (Approval, error) { return Approval{}, errUnbuilt }

// Approve lets the next check of exactly that action be allowed, once, unless the policy then denies it.
func (t Tenant) Approve(id, principal, note string) (Approval, error) { return Approval{}, errUnbuilt }

// Reject has checks of exactly that action denied, in place of asking again, until the approval expires.
func (t Tenant) Reject(id, principal, note string) (Approval, error) { return Approval{}, errUnbuilt }

// A Bucket is a durable map of small records, such as a server's keys. It is part of a backup.
type Bucket struct{}

// Bucket is the tenant's bucket of that name.
func (t Tenant) Bucket(name string) Bucket { return Bucket{} }

// Bucket is the bucket of that name that belongs to no tenant.
func (m *Monitor) Bucket(name string) Bucket { return Bucket{} }

// Get reads a record, or fails with ErrNotFound.
func (b Bucket) Get(key string) ([]byte, error) { return nil, errUnbuilt }

// Put writes a record.
func (b Bucket) Put(key string, record []byte) error { return errUnbuilt }

// Delete removes a record, if there is one.
func (b Bucket) Delete(key string) error { return errUnbuilt }

// All reads every record, by key.
func (b Bucket) All() (map[string][]byte, error) { return nil, errUnbuilt }

// A Session is one graph of events, with its grants and decisions. A handle needs no closing.
type Session struct{}

// ID is the session's id.
func (s *Session) ID() string { return "" }

// Admits reports whether a principal opened the session or was added to it.
func (s *Session) Admits(principal string) bool { return false }

// Info describes the session.
func (s *Session) Info() (SessionInfo, error) { return SessionInfo{}, errUnbuilt }

// AddMembers admits more principals.
func (s *Session) AddMembers(principals ...string) error { return errUnbuilt }

// SetPolicy replaces the session's own policy. Nil removes it.
func (s *Session) SetPolicy(policy *Policy) error { return errUnbuilt }

// End refuses further events and checks. The history stays readable.
func (s *Session) End() error { return errUnbuilt }

// Delete erases the session, with its decisions and approvals.
func (s *Session) Delete() error { return errUnbuilt }

// Record adds events, all or none, and returns once they are on disk. An id that is already recorded is
// skipped if its content is the same, and is ErrConflict if not.
func (s *Session) Record(ctx context.Context, events ...Event) error { return errUnbuilt }

// Check decides a request. Arguments that are not JSON, an input that was never recorded and a spent work
// budget are denials. An error means that nothing was decided, and comes with a Decision that denies.
func (s *Session) Check(ctx context.Context, request Request) (Decision, error) {
	return Decision{}, errUnbuilt
}

// Node finds a node by its id.
func (s *Session) Node(id string) (Node, error) { return Node{}, errUnbuilt }

// Known is those of the ids that are recorded.
func (s *Session) Known(ids ...string) ([]string, error) { return nil, errUnbuilt }

// Inputs is the ordered list of a node's inputs, or the last limit of them if limit is not zero.
func (s *Session) Inputs(id string, limit int) ([]string, error) { return nil, errUnbuilt }

// Precedes reports whether later depends on earlier.
func (s *Session) Precedes(earlier, later string) (bool, error) { return false, errUnbuilt }

// A Page selects part of a list of nodes.
type Page struct {
	After string // The id of the last node of the page before. Empty starts the list.
	Limit int    // Zero means 100. A shorter page is the last.
}

// Nodes lists the session's nodes, oldest first.
func (s *Session) Nodes(page Page) ([]Node, error) { return nil, errUnbuilt }

// Ancestors lists the given nodes and all that they depend on, newest first. With no ids it lists the
// whole session, newest first.
func (s *Session) Ancestors(page Page, ids ...string) ([]Node, error) { return nil, errUnbuilt }

// Descendants lists all that depends on a node, oldest first.
func (s *Session) Descendants(page Page, id string) ([]Node, error) { return nil, errUnbuilt }

// Path is the ids along a shortest chain of direct dependencies, from a node to one of the later ones,
// with both ends. It is empty if none of them depends on from.
func (s *Session) Path(from string, to ...string) ([]string, error) { return nil, errUnbuilt }

// Decision reads one stored decision.
func (s *Session) Decision(seq uint64) (Entry, error) { return Entry{}, errUnbuilt }

// Decisions yields the stored decisions whose Seq is above after, oldest first. The loop may use s.
func (s *Session) Decisions(after uint64) iter.Seq2[Entry, error] { return nil }

// LatestDecisions yields those whose Seq is below before, newest first. Zero starts at the newest.
func (s *Session) LatestDecisions(before uint64) iter.Seq2[Entry, error] { return nil }

// An Audit is the result of a verification. Keep Head elsewhere to detect a rewrite of the whole log.
type Audit struct {
	Entries uint64
	Head    string
}

// Verify recomputes the hash chain. A changed, missing or reordered entry is ErrCorrupt, with its Seq.
func (s *Session) Verify(ctx context.Context) (Audit, error) { return Audit{}, errUnbuilt }

// A Viewpoint is a place to stand in a session. Looking from one stores and grants nothing. The zero
// Viewpoint has no action, and sees the whole session under the policies in force.
type Viewpoint struct {
	// Decision, if not zero, is a stored decision: its request, with the nodes, grants and policies of
	// that time.
	Decision uint64
	// Request, if not nil, is a hypothetical request. One with only Inputs stands at those nodes.
	Request *Request
	// Policy, if not nil, replaces the policies.
	Policy *Policy
}

// Derive is what the policies say from a viewpoint, before any approval.
func (s *Session) Derive(ctx context.Context, from Viewpoint) (Outcome, error) {
	return Outcome{}, errUnbuilt
}

// An Evaluation is one policy's view from a Viewpoint. It is valid only during the call that it is given to.
type Evaluation struct {
	Policy  *Policy // It embeds the *datalog.Program.
	State   *datalog.State
	Facts   schema.Facts
	History schema.History
	Request Request
	Outcome Outcome // What this policy alone says.

	// Node and Path are those of the Session, which visit must not call.
	Node func(id string) (Node, error)
	Path func(from string, to ...string) ([]string, error)
}

// Inspect calls visit for each policy of a viewpoint, the monitor's and then the session's, while it
// holds the session's lock.
func (s *Session) Inspect(ctx context.Context, from Viewpoint, visit func(Evaluation) error) error {
	return errUnbuilt
}

// A Query is a question about a session. It may name the relations of one policy: the Viewpoint's, else
// the session's, else the monitor's, else none.
type Query struct {
	Viewpoint
	Goal  string // The body of a rule.
	Rules string // Scratch rules, added to the policy for this query.
	Limit int    // Zero means no limit.
}

// An Answer is the distinct rows that satisfy a goal.
type Answer struct {
	Columns   []string
	Rows      []Row
	Truncated bool // There are more rows than the Limit.
}

// A Row has a value for each column.
type Row struct {
	Values []value.Value
	Doubt  string // Why the row is unknown. Empty if it is true.
}

// Query answers a query. A fault in its text is a *syntax.Error.
func (s *Session) Query(ctx context.Context, query Query) (Answer, error) {
	return Answer{}, errUnbuilt
}
