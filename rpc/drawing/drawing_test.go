package drawing_test

import (
	"encoding/xml"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/drawing"
	"github.com/forebear-dev/forebear/rpc/servertest"
	"github.com/forebear-dev/forebear/workbench/why"
)

func fetch(t *testing.T, focus drawing.Focus, events ...monitor.Event) *drawing.Drawing {
	t.Helper()
	s := servertest.Start(t, servertest.Options{Monitor: monitor.Options{NoSync: true}})
	session, err := s.Monitor.Session("s")
	if err == nil {
		err = session.Record(t.Context(), events...)
	}
	if err != nil {
		t.Fatal(err)
	}
	focus.Session = "s"
	drawn, err := drawing.Fetch(t.Context(), s.Admin, focus)
	if err == nil {
		err = drawn.Layout()
	}
	if err != nil {
		t.Fatal(err)
	}
	return drawn
}

func edges(d *drawing.Drawing) (names []string) {
	for _, edge := range d.Edges {
		name := d.Nodes[edge.From].ID + d.Nodes[edge.To].ID
		if edge.OnPath {
			name += fmt.Sprint("*", edge.Skipped)
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func node(id string, inputs ...string) monitor.Event {
	return monitor.Event{ID: id, Role: "user", Inputs: append([]string{}, inputs...)}
}

func TestImpliedEdgesAreLeftOut(t *testing.T) {
	shared := func(event monitor.Event, of string, count int) monitor.Event {
		event.Shared = monitor.Prefix{Node: of, Count: count}
		return event
	}
	events := []monitor.Event{
		node("a"), node("b", "a"), node("c", "a", "b"), shared(node("d", "c"), "c", 2),
		shared(node("e"), "d", 2), // A sibling of c, which shares inputs with d but does not depend on it.
	}
	if got, want := edges(fetch(t, drawing.Focus{Limit: 9}, events...)), []string{"ab", "bc", "be", "cd"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	path := why.Path{Hops: []why.Hop{{Node: "a"}, {Node: "d", Skipped: 2}}}
	drawn := fetch(t, drawing.Focus{Node: "d", Limit: 2, Paths: []why.Path{path}}, events...)
	if got, want := edges(drawn), []string{"ac", "ad*2", "cd"}; !slices.Equal(got, want) || !drawn.Nodes[1].Cut {
		t.Errorf("got %v, want %v, in %+v", got, want, drawn.Nodes)
	}
	for _, edge := range drawn.Edges {
		if from, to := drawn.Nodes[edge.From].Box, drawn.Nodes[edge.To].Box; from.Y+from.Height >= to.Y {
			t.Errorf("%+v is not above %+v", from, to)
		}
	}
}

const hostile = "\"]; x->y \\N &lt; <b>`%%#1;\x1b"

func TestDOTKeepsTextAsText(t *testing.T) {
	if _, err := exec.LookPath("dot"); err != nil {
		t.Skip("Graphviz is not installed")
	}
	dot := exec.CommandContext(t.Context(), "dot", "-Tsvg")
	dot.Stdin = strings.NewReader(fetch(t, drawing.Focus{Limit: 9}, monitor.Event{ID: `a\`, Role: "user", Text: hostile}).DOT())
	svg, err := dot.Output()
	var picture struct {
		Lines []string `xml:"g>g>text"`
	}
	if err == nil {
		err = xml.Unmarshal(svg, &picture)
	}
	if want := []string{`a\ user`, strings.ReplaceAll(hostile, "\x1b", `\x1b`)}; err != nil || !slices.Equal(picture.Lines, want) {
		t.Errorf("Graphviz drew %q, %v; want %q", picture.Lines, err, want)
	}
}

func TestMermaidKeepsTextAsText(t *testing.T) {
	got := fetch(t, drawing.Focus{Limit: 9}, monitor.Event{ID: "a", Role: "user", Text: hostile + "$$"}).Mermaid()
	const want = `n0["a user<br>#34;#93;#59; x#45;#62;y #92;N #38;lt#59; #60;b#62;#96;#37;#37;#35;1#59;#92;x1b#36;#8203;#36;#8203;"]`
	if !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}
