package egress

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/forebear-dev/forebear/monitor"
)

const secret = "s3cr/et+value"

var apiKey = Credential{Origins: []string{"http://api.example:80"}, Header: "Authorization", Prefix: "Bearer ", secret: secret}

func allowWith(credentials ...Credential) Check {
	return func(monitor.HTTP) ([]Credential, bool, error) { return credentials, true, nil }
}

// fakeInternet is a sender for which every host is the one handler.
func fakeInternet(t *testing.T, handler http.HandlerFunc) *Sender {
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	return NewSender(Options{
		Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", site.Listener.Addr().String())
		},
	})
}

func body(t *testing.T, reply *Reply, err error) string {
	t.Helper()
	if reply == nil {
		t.Fatalf("no reply, and the error %v", err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestWhatIsSentIsWhatWasChecked(t *testing.T) {
	sender := fakeInternet(t, func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s%s %s %s %v", r.Method, r.Host, r.RequestURI, r.Header.Get("X-Note"), sent, r.Header.Get("Authorization") == "Bearer "+secret)
	})
	var checked monitor.HTTP
	reply, err := sender.Send(t.Context(), monitor.HTTP{
		Method: "post", URL: "HTTP://api.example/a b?q=1 2#part", Body: "hello",
		Headers: map[string]string{"Host": "other.example", "X-Note": "kept", "Authorization": "the agent's own"},
	}, false, func(request monitor.HTTP) ([]Credential, bool, error) {
		checked = request
		return []Credential{apiKey}, true, nil
	})
	if got, want := body(t, reply, err), "POST api.example/a%20b?q=1%202 kept hello true"; got != want {
		t.Errorf("the target saw %q, want %q", got, want)
	}
	if headers := map[string]string{"x-note": "kept", "authorization": "the agent's own"}; checked.Method != http.MethodPost ||
		checked.URL != "http://api.example/a%20b?q=1%202" || !maps.Equal(checked.Headers, headers) {
		t.Errorf("the policy saw %+v", checked)
	}
}

func TestRedirectsAreCheckedAfreshAndLeaveCredentialsBehind(t *testing.T) {
	var seen []string
	sender := fakeInternet(t, func(w http.ResponseWriter, r *http.Request) {
		seen = append(seen, fmt.Sprint(r.Method, " ", r.Host, r.URL.Path, " ", r.Header.Get("Authorization"), r.Header.Get("Cookie")))
		switch r.URL.Path {
		case "/1":
			http.Redirect(w, r, "/2", http.StatusTemporaryRedirect)
		case "/2":
			http.Redirect(w, r, "http://api.example:81/3?echo="+url.QueryEscape(secret), http.StatusFound)
		default:
			http.Redirect(w, r, "http://denied.example/4", http.StatusFound)
		}
	})
	var checked []string
	start := monitor.HTTP{Method: "POST", URL: "http://api.example/1", Body: "x", Headers: map[string]string{"Cookie": "+cookie"}}
	reply, err := sender.Send(t.Context(), start, true, func(request monitor.HTTP) ([]Credential, bool, error) {
		checked = append(checked, request.URL)
		return []Credential{apiKey}, !strings.Contains(request.URL, "denied"), nil
	})
	if reply != nil || err != nil {
		t.Errorf("got %v and %v, want neither", reply, err)
	}
	if want := []string{"http://api.example/1", "http://api.example/2", "http://api.example:81/3?echo=[REDACTED]", "http://denied.example/4"}; !slices.Equal(checked, want) {
		t.Errorf("checked %q, want %q", checked, want)
	}
	own := " Bearer " + secret + "+cookie"
	if want := []string{"POST api.example/1" + own, "POST api.example/2" + own, "GET api.example:81/3 "}; !slices.Equal(seen, want) {
		t.Errorf("the targets saw %q, want %q", seen, want)
	}

	if reply, err = sender.Send(t.Context(), start, false, allowWith()); body(t, reply, err) != "" || reply.Status != http.StatusTemporaryRedirect {
		t.Errorf("without following, got %+v", reply)
	}
	if _, err = sender.Send(t.Context(), start, true, allowWith()); !errors.Is(err, ErrRefused) {
		t.Errorf("an endless redirect gave %v", err)
	}
}

func TestAnEchoedSecretIsRedacted(t *testing.T) {
	sender := fakeInternet(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		w.Header().Set("Content-Encoding", r.URL.Path[1:])
		zipped := gzip.NewWriter(w)
		fmt.Fprintf(zipped, `%s %s s3cr\/et+value s3cr`, secret, url.QueryEscape(secret))
		zipped.Close()
	})
	request := monitor.HTTP{Method: "GET", URL: "http://api.example/gzip", Headers: map[string]string{"Accept-Encoding": "gzip"}}
	reply, err := sender.Send(t.Context(), request, false, allowWith(apiKey))
	if got := body(t, reply, err); got != "[REDACTED] [REDACTED] [REDACTED] s3cr" || reply.Header.Get("X-Echo") != "Bearer [REDACTED]" {
		t.Errorf("got %q and %v", got, reply.Header)
	}
	request.URL = "http://api.example/br"
	if _, err := sender.Send(t.Context(), request, false, allowWith(apiKey)); !errors.Is(err, ErrRefused) {
		t.Errorf("an encoding that cannot be read gave %v", err)
	}
}

func TestAReplyStreams(t *testing.T) {
	sender := fakeInternet(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "data: 1\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	reply, err := sender.Send(t.Context(), monitor.HTTP{Method: "GET", URL: "http://api.example"}, false, allowWith(apiKey))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	first := make([]byte, 100)
	if n, err := reply.Body.Read(first); string(first[:n]) != "data: 1\n\n" {
		t.Errorf("read %q, with the error %v", first[:n], err)
	}
}

func TestRedactionIgnoresHowAReplyIsCutUp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(length int) string {
		letters := make([]byte, length)
		for i := range letters {
			letters[i] = "ab"[random.IntN(2)]
		}
		return string(letters)
	}
	for range 2000 {
		var r redactor
		r.add(word(3 + random.IntN(3)))
		r.add(word(3 + random.IntN(3)))
		text := word(random.IntN(60))
		var pieces []io.Reader
		for piece := range slices.Chunk([]byte(text), 1+random.IntN(7)) {
			pieces = append(pieces, bytes.NewReader(piece))
		}
		got, err := io.ReadAll(&redactedBody{redactor: &r, body: io.NopCloser(iotest.DataErrReader(io.MultiReader(pieces...)))})
		if want := r.text(text); string(got) != want || err != nil {
			t.Fatalf("%q in %q: got %q and %v, want %q", r.spellings, text, got, err, want)
		}
	}
}

func TestCredentialsAreSealedAndKeptApart(t *testing.T) {
	m, err := monitor.Open("", monitor.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	credentials, _ := NewCredentials(m, [32]byte{1})
	if err := credentials.Put("acme", Credential{Name: "api", Origins: []string{"API.example.", "http://localhost:81/"}}, secret); err != nil {
		t.Fatal(err)
	}
	found, err := credentials.Find("acme", []string{"api"})
	if err != nil || found[0].secret != secret || !slices.Equal(found[0].Origins, []string{"https://api.example:443", "http://localhost:81"}) {
		t.Fatalf("found %+v, with the error %v", found, err)
	}
	record, _ := credentials.bucket("acme").Get("api")
	if bytes.Contains(record, []byte(secret)) {
		t.Error("the secret is stored in the clear")
	}
	otherKey, _ := NewCredentials(m, [32]byte{2})
	if _, err := otherKey.Find("acme", []string{"api"}); !errors.Is(err, ErrRefused) {
		t.Errorf("under another key: %v", err)
	}
	if _, err := credentials.Find("other", []string{"api"}); !errors.Is(err, ErrRefused) {
		t.Errorf("in another tenant: %v", err)
	}
	if err := credentials.bucket("acme").Put("api", bytes.ReplaceAll(record, []byte("api.example"), []byte("other.example"))); err != nil {
		t.Fatal(err)
	}
	if _, err := credentials.Find("acme", []string{"api"}); !errors.Is(err, ErrRefused) {
		t.Errorf("with its host edited: %v", err)
	}

	for _, bad := range []Credential{
		{Name: "x"}, {Origins: []string{"a.example"}}, {Name: "x", Origins: []string{"*.example"}}, {Name: "x", Origins: []string{"a.example/v1"}},
		{Name: "x", Origins: []string{"a.example"}, Header: "Host"}, {Name: "x", Origins: []string{"a.example"}, Prefix: "a\nb"},
	} {
		if err := credentials.Put("acme", bad, secret); !errors.Is(err, monitor.ErrInvalid) {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
}
