package monitor

import (
	"fmt"
	"testing"
)

const secretFolder = allowAll + `
read(path) :- output(_, "read", file, _), path = file.path.
deny("secret") :- call("send", _), read(path), path_within(path, "/srv/secret").
deny("attached") :- call("send", mail), has(mail, "file"), path_within(mail.file, "/srv/secret").
`

func in(cwd, tool, args string) Request {
	return Request{Tool: tool, Args: args, Context: contextOf(fmt.Sprintf(`{"cwd":%q}`, cwd))}
}

func TestTaintFromARelativePathOutlivesAChangeOfDirectory(t *testing.T) {
	dir, options := t.TempDir(), Options{Policy: policyOf(secretFolder)}
	m := open(t, dir, options)
	s := must(m.Session("s"))
	wantVerdict(t, s, in("/srv/secret", "read", `{"path":"key"}`), Allow)
	noError(s.Record(ctx, ran("r", "read", `{"path":"key"}`)))
	before := wantVerdict(t, s, in("/srv/secret", "send", `{}`), Deny, "secret")
	wantVerdict(t, s, in("/tmp", "send", `{}`), Deny, "which changed during the session")

	noError(m.Close())
	s = must(open(t, dir, options).Session("s"))
	wantVerdict(t, s, in("/tmp", "send", `{}`), Deny, "which changed during the session")
	wantEqual(t, must(s.Derive(ctx, Viewpoint{Decision: before.Seq})), before.Outcome)
}

func TestAChangeOfDirectoryDeniesOnlyWhereItMatters(t *testing.T) {
	s := start(t, secretFolder)
	wantVerdict(t, s, in("/srv/secret", "ls", `{}`), Allow)
	noError(s.Record(ctx, ran("absolute", "read", `{"path":"/etc/motd"}`), ran("relative", "read", `{"path":"../notes"}`)))
	wantVerdict(t, s, in("/w", "send", `{"file":"a"}`), Allow)
	wantVerdict(t, s, in("/srv/secret", "send", `{"file":"a"}`), Deny, "attached")

	for i := range maxPlaces {
		wantVerdict(t, s, in(fmt.Sprint("/w/", i), "ls", `{}`), Allow)
	}
	wantVerdict(t, s, in("/w", "send", `{}`), Deny, "which changed during the session")
}
