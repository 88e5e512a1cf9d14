package monitor

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// A cache holds at most one live for each session, within a bound on their bytes.
//
// A live's lock is taken before the cache's. Eviction goes the other way, so it only tries.
type cache struct {
	limit  int
	newest atomic.Pointer[live] // Spares the lock when one session is used again and again.

	mu       sync.Mutex
	lives    *simplelru.LRU[sessionName, *live]
	policies map[*Policy]int // How many lives have each as their own. Its bytes count once.
	bytes    int

	loads, evictions uint64
}

type sessionName struct{ tenant, id string }

// A charge is what the cache has counted for one live.
type charge struct {
	bytes  int
	policy *Policy
}

func newCache(limit int) *cache {
	// The library bounds only the count. Only a size that is not positive is an error.
	lives, _ := simplelru.NewLRU[sessionName, *live](math.MaxInt, nil)
	return &cache{limit: limit, lives: lives, policies: map[*Policy]int{}}
}

// get returns an empty live for a session that has none. It may be dropped before the caller locks it.
func (c *cache) get(m *Monitor, name sessionName) *live {
	c.mu.Lock()
	defer c.mu.Unlock()
	l, found := c.lives.Get(name)
	if !found {
		l = &live{monitor: m, name: name}
		c.lives.Add(name, l)
		c.loads++
	}
	c.newest.Store(l)
	return l
}

func (c *cache) touch(l *live) {
	if c.newest.Load() != l {
		c.mu.Lock()
		c.lives.Get(l.name)
		c.newest.Store(l)
		c.mu.Unlock()
	}
}

// resize records the size of a locked live, and evicts others until all fit or none is idle.
func (c *cache) resize(l *live, to charge) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recharge(l, to)
	for tries := c.lives.Len(); tries > 0 && c.bytes > c.limit; tries-- {
		name, victim, found := c.lives.GetOldest()
		if !found {
			return
		}
		if !victim.mu.TryLock() {
			c.lives.Get(name) // It is in use, as l is.
			continue
		}
		c.evictions++
		c.mu.Unlock()
		victim.drop()
		victim.mu.Unlock()
		c.mu.Lock()
	}
}

func (c *cache) recharge(l *live, to charge) {
	from := l.charged
	l.charged = to
	c.bytes += to.bytes - from.bytes
	if from.policy == to.policy {
		return
	}
	if from.policy != nil {
		if c.policies[from.policy]--; c.policies[from.policy] == 0 {
			delete(c.policies, from.policy)
			c.bytes -= from.policy.size()
		}
	}
	if to.policy != nil {
		if c.policies[to.policy]++; c.policies[to.policy] == 1 {
			c.bytes += to.policy.size()
		}
	}
}

// remove forgets a locked live.
func (c *cache) remove(l *live) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recharge(l, charge{})
	c.lives.Remove(l.name)
}

func (c *cache) stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Stats{CachedSessions: c.lives.Len(), CachedBytes: c.bytes, Loads: c.loads, Evictions: c.evictions}
}
