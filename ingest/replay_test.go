package ingest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
)

// replayFiles replays traces from disk, under a policy that allows each tool once a session.
func replayFiles(t *testing.T, visit func(Checked) error, traces ...string) (*monitor.Monitor, error) {
	t.Helper()
	policy, err := monitor.ParsePolicy("p.dl", "allow :- call(tool, _), !granted(_, tool, _).")
	if err != nil {
		t.Fatal(err)
	}
	m, err := monitor.Open("", monitor.Options{Policy: policy})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	t.Chdir(t.TempDir())
	files := new(Files)
	for i, trace := range traces {
		files.Paths = append(files.Paths, filepath.Join(".", fmt.Sprint("t", i)))
		if err := os.WriteFile(files.Paths[i], []byte(trace), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return m, Replay(t.Context(), files.Entries(), Into(m.Tenant(""), monitor.SessionOptions{}), visit)
}

func TestEveryEarlierMessageIsAParentOfAModelTurn(t *testing.T) {
	const turn = `{"role":"user","content":"go"},
		{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f"}},{"id":"b","function":{"name":"g"}}]},
		{"role":"tool","tool_call_id":"a"},{"role":"tool","tool_call_id":"b"},`
	m, err := replayFiles(t, nil, "["+strings.Repeat(turn, 2)+`{"role":"assistant"}]`)
	if err != nil {
		t.Fatal(err)
	}
	session, _ := m.Tenant("").Find("t0#1")
	for id, want := range map[string]string{
		"m9": "m1 m2 m3 m4 m5 m6 m7 m8",
		"m8": "m6", // The newest call with its id, and not its sibling's result.
		"m5": "m3 m4",
	} {
		if got, err := session.Inputs(id, 0); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s has inputs %v, %v; want %s", id, got, err, want)
		}
	}
}

func TestSessionsKeepTheirOwnGrants(t *testing.T) {
	event := func(session, id string) string {
		return fmt.Sprintf(`{"session":%q,"id":%q,"role":"assistant","calls":[{"tool":"f"}]}`+"\n", session, id)
	}
	const chat = `{"session":"c","messages":[{"role":"assistant","function_call":{"name":"f"}}]}` + "\n"
	var got []string
	_, err := replayFiles(t, func(c Checked) error {
		got = append(got, fmt.Sprint(c.Place, " ", c.Session.ID(), " ", c.Decision.Verdict))
		return nil
	}, event("", "1")+event("s", "1")+chat+chat+event("", "2"), event("", "1")+event("s", "2"))
	want := []string{"t0:1 t0 allow", "t0:2 s allow", "t0:3 c allow", "t0:4 c~2 allow", "t0:5 t0 deny", "t1:1 t1 allow", "t1:2 s deny"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReplayStopsAtTheFirstFault(t *testing.T) {
	long := strings.Repeat(`{"role":"assistant","calls":[{"tool":"f"}]}`+"\n", 3000)
	checked := 0
	_, err := replayFiles(t, func(Checked) error { checked++; return nil }, long+`{"role":"tool","call":"nowhere"}`+"\n{oops")
	if checked != 3000 || err == nil || !strings.HasPrefix(err.Error(), "t0:3001: ") {
		t.Errorf("%d calls, then %v", checked, err)
	}
	enough := errors.New("enough")
	if _, err := replayFiles(t, func(Checked) error { return enough }, long); !errors.Is(err, enough) {
		t.Errorf("got %v", err)
	}
}
