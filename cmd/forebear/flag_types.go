package main

import (
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"
)

// A period is a positive duration that may also be written in days, as in 90d.
type period time.Duration

func (p *period) UnmarshalText(text []byte) error {
	spelled, scale := strings.ToLower(string(text)), time.Duration(1)
	if days, found := strings.CutSuffix(spelled, "d"); found && strings.Trim(days, "0123456789.") == "" {
		spelled, scale = days+"h", 24
	}
	duration, err := time.ParseDuration(spelled)
	if err != nil || duration <= 0 || duration > math.MaxInt64/scale {
		return fmt.Errorf("%q is not a length of time, such as 30s, 15m, 12h or 90d", text)
	}
	*p = period(duration * scale)
	return nil
}

// A network is a CIDR range, or one address.
type network netip.Prefix

func (n *network) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(string(text))
	if address, notAddress := netip.ParseAddr(string(text)); notAddress == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return fmt.Errorf("%q is not an address or a range, such as 127.0.0.1 or 10.0.0.0/8", text)
	}
	*n = network(prefix)
	return nil
}
