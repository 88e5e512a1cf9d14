package server

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/forebear-dev/forebear/rpc/auth"
)

// Limits bound what callers can ask of a server. A zero field means its default.
type Limits struct {
	RequestBytes int           // The size of one request, before and after decompression.
	Rate         int           // Requests a second from one principal, which may send a second's worth at once.
	InFlight     int           // Requests in progress from one principal.
	Timeout      time.Duration // How long one call may run, unless it is a check or a stream.
}

// DefaultLimits are set well above real use.
var DefaultLimits = Limits{RequestBytes: 32 << 20, Rate: 100_000, InFlight: 4096, Timeout: 2 * time.Minute}

func (l Limits) withDefaults() Limits {
	return Limits{
		RequestBytes: cmp.Or(l.RequestBytes, DefaultLimits.RequestBytes),
		Rate:         cmp.Or(l.Rate, DefaultLimits.Rate),
		InFlight:     cmp.Or(l.InFlight, DefaultLimits.InFlight),
		Timeout:      cmp.Or(l.Timeout, DefaultLimits.Timeout),
	}
}

type principal struct{ tenant, name string }

// allowances has the allowance of each recent principal. An identity provider can mint any number of them.
type allowances struct {
	limits Limits
	recent *lru.Cache[principal, *allowance]
}

const recentPrincipals = 1 << 16

func newAllowances(limits Limits) *allowances {
	recent, _ := lru.New[principal, *allowance](recentPrincipals) // Its one error is a size below 1.
	return &allowances{limits, recent}
}

func (a *allowances) of(caller *auth.Identity) *allowance {
	key := principal{caller.Tenant, caller.Principal}
	if known, found := a.recent.Peek(key); found { // Unlike Get, Peek shares its lock.
		return known
	}
	fresh := &allowance{limits: &a.limits, tokens: rate.NewLimiter(rate.Limit(a.limits.Rate), a.limits.Rate)}
	if known, found, _ := a.recent.PeekOrAdd(key, fresh); found {
		return known
	}
	return fresh
}

// An allowance is what one principal has left of the limits.
type allowance struct {
	limits   *Limits
	tokens   *rate.Limiter
	inFlight atomic.Int64
}

func (a *allowance) enter() error {
	if !a.tokens.Allow() {
		return fmt.Errorf("a principal may send at most %d requests a second", a.limits.Rate)
	}
	if a.inFlight.Add(1) > int64(a.limits.InFlight) {
		a.leave()
		return fmt.Errorf("a principal may have at most %d requests in progress", a.limits.InFlight)
	}
	return nil
}

func (a *allowance) leave() { a.inFlight.Add(-1) }
