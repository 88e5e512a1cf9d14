package monitor

import (
	"sync"
	"time"

	"github.com/forebear-dev/forebear/internal/kv"
)

// How long entries gather before the background writer takes them. It leaves most of the promised
// 100 ms for the sync.
const gatherTime = 25 * time.Millisecond

// A writer hashes and writes, in the background, the entries that no check waits for. It reports no
// errors: any that it meets has failed the database, which every later check sees.
type writer struct {
	db           *kv.DB
	wake, urgent chan struct{}
	stopping     chan struct{}
	running      sync.WaitGroup

	mu       sync.Mutex
	journals []*journal
	stopped  bool

	flushing sync.Mutex // So that flush returns only once all that was listed before it is queued.
}

func startWriter(db *kv.DB) *writer {
	w := &writer{db: db, wake: make(chan struct{}, 1), urgent: make(chan struct{}, 1), stopping: make(chan struct{})}
	w.running.Go(w.run)
	return w
}

func (w *writer) run() {
	for {
		select {
		case <-w.wake:
		case <-w.stopping:
			return
		}
		select {
		case <-time.After(gatherTime):
		case <-w.urgent:
		case <-w.stopping:
		}
		w.flush()
		_ = w.db.Settle()
	}
}

// list has a journal flushed soon.
func (w *writer) list(j *journal) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return ErrClosed
	}
	w.journals = append(w.journals, j)
	signal(w.wake)
	return nil
}

func (w *writer) hurry() { signal(w.urgent) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *writer) flush() {
	w.flushing.Lock()
	defer w.flushing.Unlock()
	w.mu.Lock()
	journals := w.journals
	w.journals = nil
	w.mu.Unlock()
	for _, j := range journals {
		j.mu.Lock()
		j.listed = false
		j.mu.Unlock()
		_ = j.flush(nil)
	}
}

// stop queues every entry that was accepted, and has later ones refused.
func (w *writer) stop() {
	w.mu.Lock()
	if !w.stopped {
		w.stopped = true
		close(w.stopping)
	}
	w.mu.Unlock()
	w.running.Wait()
	w.flush()
}
