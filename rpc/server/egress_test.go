package server_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/rpc/egress"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/server"
	"github.com/forebear-dev/forebear/rpc/servertest"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// fakeInternet makes every host the one handler. The host "inside.example" resolves to a private address.
func fakeInternet(t testing.TB, handler http.HandlerFunc) egress.Options {
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	return egress.Options{
		Resolve: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			if host == "inside.example" {
				return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", site.Listener.Addr().String())
		},
	}
}

// send gives the parts of a reply, in a few words.
func send(t testing.TB, c *client.Client, request *pb.SendRequest) (string, error) {
	stream := must(c.Send(t.Context(), request))
	defer stream.Close()
	var text strings.Builder
	for {
		switch part, err := stream.Receive(); {
		case errors.Is(err, io.EOF):
			return strings.TrimSpace(text.String()), nil
		case err != nil:
			return strings.TrimSpace(text.String()), err
		case part.GetDecision() != nil:
			fmt.Fprint(&text, wire.DecodeVerdict(part.GetDecision().Verdict), " ")
		case part.GetHead() != nil:
			fmt.Fprint(&text, part.GetHead().Status, " ")
		default:
			text.Write(part.GetBody())
		}
	}
}

func TestEgress(t *testing.T) {
	const policy = `
allow :- http(_, url, _, _), url_host(url) in ["api.example", "cdn.example", "inside.example", "other.example"].
deny("tainted") :- http("POST", _, _, _), output(_, "fetch", _, _).
credential("api") :- http(_, url, _, _), url_host(url) in ["api.example", "cdn.example"].
credential("missing") :- http(_, url, _, _), url_host(url) = "other.example".`
	var arrived atomic.Int32
	var log journal
	ctx, s := t.Context(), servertest.Start(t, servertest.Options{Policy: policy, Server: server.Options{
		Log: log.logger(),
		Egress: fakeInternet(t, func(w http.ResponseWriter, r *http.Request) {
			if arrived.Add(1); r.FormValue("to") != "" {
				http.Redirect(w, r, "http://"+r.FormValue("to"), http.StatusFound)
				return
			}
			fmt.Fprint(w, r.Header.Get("X-Key") == canary, " ", r.Header.Get("X-Key"))
		}),
	}})
	must(s.Admin.PutCredential(ctx, &pb.PutCredentialRequest{
		Credential: &pb.Credential{Name: "api", Hosts: []string{"http://api.example"}, Header: "X-Key"}, Secret: canary,
	}))
	open(t, s.Agent, "s", hello, monitor.Event{ID: "page", Role: "tool", Tool: "fetch"})

	for _, step := range []struct {
		method, url, input, want string
		code                     connect.Code
		arrivals                 int32
	}{
		{"POST", "api.example", "m1", "allow 200 true [REDACTED]", 0, 1},
		{"post", "api.example", "page", "deny", 0, 0},
		{"GET", "unlisted.example", "m1", "deny", 0, 0},
		{"GET", "api.example?to=cdn.example", "", "allow allow 200 false", 0, 2},
		{"GET", "api.example?to=unlisted.example", "m1", "allow deny", 0, 1},
		{"GET", "api.example?to=inside.example", "m1", "allow allow", connect.CodeFailedPrecondition, 1},
		{"GET", "other.example", "m1", "allow", connect.CodeFailedPrecondition, 0},
	} {
		request := &pb.SendRequest{Session: "s", FollowRedirects: true, Http: &pb.HttpRequest{Method: step.method, Url: "http://" + step.url}}
		if step.input != "" {
			request.Inputs = &pb.Inputs{Ids: []string{step.input}}
		}
		got, err := send(t, s.Agent, request)
		if arrivals := arrived.Swap(0); got != step.want || arrivals != step.arrivals || (err != nil || step.code != 0) && connect.CodeOf(err) != step.code {
			t.Errorf("%+v: got %q, %d arrivals and the error %v", step, got, arrivals, err)
		}
	}

	var backup bytes.Buffer
	ok(s.Admin.WriteBackup(ctx, &backup))
	shown := fmt.Sprint(must(s.Admin.ListDecisions(ctx, &pb.ListDecisionsRequest{Session: "s"})), must(s.Admin.ListCredentials(ctx, &pb.ListCredentialsRequest{})))
	if !strings.Contains(shown, "cdn.example") || strings.Contains(shown+log.String()+backup.String(), canary) {
		t.Errorf("the secret got out, or the decisions were not stored:\n%s\n%s", shown, &log)
	}

	must(s.Admin.SetServerPolicy(ctx, &pb.SetServerPolicyRequest{Policy: bundle("allow :- http(_, _, _, _).")}))
	if _, err := s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: bundle(policy)}); err == nil {
		got, err := send(t, s.Agent, &pb.SendRequest{Session: "s", Http: &pb.HttpRequest{Method: "GET", Url: "http://api.example"}})
		if got != "allow 200 false" {
			t.Errorf("a session's own policy named a credential, and got %q and %v", got, err)
		}
	}
}
