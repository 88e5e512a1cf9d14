package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
)

var errFakeDial = errors.New("the fake dialer connects to nothing")

// dialled is where a request for a URL would connect, were its host to resolve to the given addresses.
// Neither the resolver nor the dialer is real.
func dialled(t *testing.T, allow []netip.Prefix, url string, answers ...string) (addresses []string, err error) {
	t.Helper()
	sender := NewSender(Options{
		Allow: allow,
		Resolve: func(context.Context, string, string) (resolved []netip.Addr, _ error) {
			for _, answer := range answers {
				resolved = append(resolved, netip.MustParseAddr(answer))
			}
			return resolved, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			addresses = append(addresses, address)
			return nil, errFakeDial
		},
	})
	_, err = sender.Send(t.Context(), monitor.HTTP{Method: "GET", URL: url}, false, allowWith())
	return addresses, err
}

func TestPrivateTargetsAreNeverDialled(t *testing.T) {
	for _, address := range []string{
		"127.0.0.1", "127.8.9.1", "0.0.0.0", "0.1.2.3", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1",
		"198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255",
		"::", "::1", "::ffff:127.0.0.1", "::ffff:10.0.0.1", "::10.0.0.1", "fe80::1", "fec0::1", "fd00::1", "ff02::1",
		"64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::1", "2001::1",
	} {
		for _, attempt := range []struct {
			url     string
			answers []string
		}{
			{"http://" + net.JoinHostPort(address, "80"), nil},
			{"https://api.example", []string{address}},
			{"https://api.example", []string{"93.184.216.34", address}},
		} {
			if got, err := dialled(t, nil, attempt.url, attempt.answers...); len(got) > 0 || !errors.Is(err, ErrRefused) {
				t.Errorf("%v: dialled %v, with the error %v", attempt, got, err)
			}
		}
	}
}

func TestTheJudgedAddressesAreTheOnesDialled(t *testing.T) {
	got, err := dialled(t, nil, "https://api.example:8443/x", "::ffff:93.184.216.34", "2606:2800::1", "64:ff9b::5db8:d822")
	if want := []string{"93.184.216.34:8443", "[2606:2800::1]:8443", "[64:ff9b::5db8:d822]:8443"}; !slices.Equal(got, want) || !errors.Is(err, ErrUnreachable) {
		t.Errorf("dialled %v, with the error %v; want %v", got, err, want)
	}
}

func TestAnAllowedRangeOpensOnlyItself(t *testing.T) {
	allow := []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	if got, _ := dialled(t, allow, "http://inside.example", "10.1.2.3"); !slices.Equal(got, []string{"10.1.2.3:80"}) {
		t.Errorf("dialled %v", got)
	}
	if got, err := dialled(t, allow, "http://inside.example", "10.2.2.3"); len(got) > 0 || !errors.Is(err, ErrRefused) {
		t.Errorf("dialled %v, with the error %v", got, err)
	}
}

func TestAmbiguousRequestsAreRefused(t *testing.T) {
	for _, url := range []string{
		"", "/path", "file:///notes.txt", "ftp://api.example", "https://", "https://a.example@b.example", `https://a.example\@b.example`,
		"https://аpi.example", "http://[fe80::1%25eth0]", "https://api.example/\r\nX: y", "https://api.example/?\xff",
	} {
		if got, err := dialled(t, nil, url, "93.184.216.34"); len(got) > 0 || !errors.Is(err, monitor.ErrInvalid) {
			t.Errorf("%q: dialled %v, with the error %v", url, got, err)
		}
	}
	for _, request := range []monitor.HTTP{
		{Method: ""}, {Method: "trace"}, {Method: "CONNECT"}, {Method: "GET /x"},
		{Method: "GET", Headers: map[string]string{"X": "a\r\nY: b"}},
		{Method: "GET", Headers: map[string]string{"X Y": "a"}},
		{Method: "GET", Headers: map[string]string{"X": "a", "x": "b"}},
	} {
		request.URL = "https://api.example"
		if _, err := prepare(t.Context(), &request); err == nil {
			t.Errorf("%+v was accepted", request)
		}
	}
}
