package graph

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/posset"
	"github.com/forebear-dev/forebear/internal/wire"
)

var prefix = []byte("n")

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func empty(t testing.TB) *Graph {
	db := must(kv.Open("db", kv.Options{FS: vfs.NewMem(), MemoryBytes: 4 << 20, NoSync: true}))
	t.Cleanup(func() { _ = db.Close() })
	return must(Load(db, prefix))
}

func reload(t *testing.T, g *Graph) *Graph {
	if err := g.Wait(); err != nil {
		t.Fatal(err)
	}
	return must(Load(g.bodies.db, prefix))
}

func try(g *Graph, events ...Event) error {
	defer g.Release()
	return g.Append(events, time.Unix(1e9, 0))
}

func record(t *testing.T, g *Graph, events ...Event) {
	t.Helper()
	if err := try(g, events...); err != nil {
		t.Fatal(err)
	}
}

func read(g *Graph, id string) Node {
	defer g.Release()
	return must(g.Node(must(g.Find(id))))
}

func inputsOf(g *Graph, id string) string {
	var ids []string
	for _, at := range g.Expand(nil, g.Inputs(must(g.Find(id)))) {
		ids = append(ids, g.ID(int(at)))
	}
	return strings.Join(ids, " ")
}

func user(id string, inputs ...string) Event { return Event{ID: id, Role: RoleUser, Inputs: inputs} }

func asks(id, agent string, calls ...Call) Event {
	return Event{ID: id, Role: RoleAssistant, Agent: agent, Calls: calls}
}

func answers(id, call string) Event { return Event{ID: id, Role: RoleTool, Call: call} }

var conversation = []Event{
	user("u1"),
	asks("a1", "planner", Call{"c1", "read", `{"n":1}`}, Call{"c2", "fetch", `{"n":2}`}),
	answers("r1", "c1"),
	answers("r2", "c2"),
	asks("a2", "payer", Call{"c1", "pay", `{"n":3}`}),
	{ID: "r3", Role: RoleTool, Call: "c1", Inputs: []string{"u1"}, Error: true},
	{ID: "r4", Role: RoleTool, Call: "c1", Tool: "pay", Args: `{"n":3,"fee":0}`, Inputs: []string{}},
	{ID: "r5", Role: RoleTool, Call: "c2", Tool: "other"},
	{ID: "root", Role: RoleSystem, Inputs: []string{}},
	{ID: "x", Origin: "elsewhere", Metadata: `{"k":1}`, Writer: "pat", Text: "\xff\x00"},
}

func TestWhatEventsLeaveOut(t *testing.T) {
	want := map[string]string{
		"u1": "user;;;;", "a1": "assistant;planner;;;u1",
		"r1": `tool;planner;read;{"n":1};a1`, "r2": `tool;planner;fetch;{"n":2};a1`,
		"a2": "assistant;payer;;;r1 r2",
		"r3": `tool;payer;pay;{"n":3};u1 a2`, "r4": `tool;payer;pay;{"n":3,"fee":0};a2`,
		"r5": "tool;;other;;r3 r4", "root": "system;;;;", "x": "external;;;;root",
	}
	batched, reloaded := empty(t), empty(t)
	record(t, batched, conversation...)
	for _, event := range conversation {
		record(t, reloaded, event)
		reloaded = reload(t, reloaded)
	}
	for id, description := range want {
		n := read(batched, id)
		if got := strings.Join([]string{n.Role, n.Agent, n.Tool, n.Args, inputsOf(batched, id)}, ";"); got != description {
			t.Errorf("%s is %s, want %s", id, got, description)
		}
		if again := read(reloaded, id); !reflect.DeepEqual(n, again) {
			t.Errorf("%s is %+v, and after reloads %+v", id, n, again)
		}
	}
}

func TestTheSameEventAgainChangesNothing(t *testing.T) {
	g := empty(t)
	record(t, g, slices.Concat(conversation, conversation)...)
	g = reload(t, g)
	record(t, g, conversation...)
	later := user("u1", []string{}...)
	later.Time, later.Writer = time.Now(), "someone else"
	record(t, g, later, Event{ID: "r1", Role: RoleTool, Call: "c1", Inputs: []string{"a1"}})
	if g.Len() != len(conversation) || read(g, "u1").Writer != "" {
		t.Errorf("%d nodes, and the first is %+v", g.Len(), read(g, "u1"))
	}
}

func TestRefusals(t *testing.T) {
	g := empty(t)
	record(t, g, conversation...)
	for name, test := range map[string]struct {
		event Event
		want  error
	}{
		"other text":        {Event{ID: "u1", Role: RoleUser, Text: "secret"}, ErrConflict},
		"other role":        {Event{ID: "u1", Role: RoleSystem}, ErrConflict},
		"other inputs":      {user("u1", "a1"), ErrConflict},
		"inputs left out":   {Event{ID: "root", Role: RoleSystem}, ErrConflict},
		"other calls":       {asks("a2", "payer", Call{"c1", "pay", `{"secret":4}`}), ErrConflict},
		"now a success":     {Event{ID: "r3", Role: RoleTool, Call: "c1", Inputs: []string{"u1"}}, ErrConflict},
		"unknown input":     {user("n", "nobody"), ErrInvalid},
		"its own input":     {user("n", "n"), ErrInvalid},
		"unknown prefix":    {Event{ID: "n", Role: RoleUser, Shared: Prefix{"nobody", 1}}, ErrInvalid},
		"too long a prefix": {Event{ID: "n", Role: RoleUser, Shared: Prefix{"a2", 3}}, ErrInvalid},
		"negative prefix":   {Event{ID: "n", Role: RoleUser, Shared: Prefix{"a2", -1}}, ErrInvalid},
		"unknown call":      {answers("n", "c9"), ErrInvalid},
		"no call":           {answers("n", ""), ErrInvalid},
		"a user's result":   {Event{ID: "n", Role: RoleUser, Call: "c1"}, ErrInvalid},
		"no id":             {user(""), ErrInvalid},
		"long id":           {user(strings.Repeat("x", MaxIDBytes+1)), ErrInvalid},
		"odd role":          {Event{ID: "n", Role: "robot"}, ErrInvalid},
		"nameless tool":     {asks("n", "", Call{ID: "c"}), ErrInvalid},
		"bad metadata":      {Event{ID: "n", Role: RoleUser, Metadata: "{secret"}, ErrInvalid},
	} {
		err := try(g, asks("staged", "intruder", Call{"c1", "wipe", ""}, Call{"c7", "wipe", ""}), test.event)
		if !errors.Is(err, test.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
	if err := try(g, answers("n", "c7")); err == nil {
		t.Error("a call of a refused batch can be answered")
	}
	record(t, g, answers("late", "c1"))
	if g = reload(t, g); g.Len() != len(conversation)+1 || read(g, "late").Tool != "pay" {
		t.Errorf("refused batches left %d nodes, and c1 is now %s", g.Len(), read(g, "late").Tool)
	}
}

func members(set posset.Set) []int { return slices.Sorted(set.Descending()) }

// A model is a graph with every list written out.
type model struct {
	inputs    [][]int32
	ancestors []map[int]bool
}

func (m *model) add(inputs []int32) {
	set := map[int]bool{len(m.inputs): true}
	for _, input := range inputs {
		maps.Copy(set, m.ancestors[input])
	}
	m.inputs, m.ancestors = append(m.inputs, inputs), append(m.ancestors, set)
}

// distances is the length of the shortest path from one node to each, or 0 if there is none.
func (m *model) distances(from int) []int {
	lengths := make([]int, len(m.inputs))
	lengths[from] = 1
	for at := from + 1; at < len(lengths); at++ {
		for _, input := range m.inputs[at] {
			if lengths[input] > 0 && (lengths[at] == 0 || lengths[input]+1 < lengths[at]) {
				lengths[at] = lengths[input] + 1
			}
		}
	}
	return lengths
}

func randomEvent(random *rand.Rand, m *model) (Event, []int32) {
	n := len(m.inputs)
	event, inputs := user(strconv.Itoa(n), []string{}...), []int32{}
	if n == 0 {
		return event, nil
	}
	recent := func() int { return n - 1 - random.IntN(min(n, 1+random.IntN(40))) }
	written := 0
	if base := recent(); random.IntN(2) == 0 {
		count := max(len(m.inputs[base])-random.IntN(3)*random.IntN(3), 0)
		if inputs = slices.Clone(m.inputs[base][:count]); random.IntN(2) == 0 {
			event.Shared, written = Prefix{strconv.Itoa(base), count}, count
		}
	}
	for range random.IntN(3) + 9*(random.IntN(20)/19) {
		inputs = append(inputs, int32(recent()))
	}
	for _, input := range inputs[written:] {
		event.Inputs = append(event.Inputs, strconv.Itoa(int(input)))
	}
	return event, inputs
}

func TestRandomGraphsMatchAModel(t *testing.T) {
	for seed := range uint64(12) {
		random, g, m := rand.New(rand.NewPCG(seed, 0)), empty(t), new(model)
		for range 200 {
			event, inputs := randomEvent(random, m)
			if other, _ := randomEvent(random, m); random.IntN(5) == 0 && try(g, other, user("bad", "nobody")) == nil {
				t.Fatal("a batch with an unknown input was taken")
			}
			record(t, g, event)
			if m.add(inputs); random.IntN(60) == 0 {
				g = reload(t, g)
			}
		}
		for at, inputs := range m.inputs {
			if got := g.Expand(nil, g.Inputs(at)); !slices.Equal(got, inputs) {
				t.Fatalf("seed %d: node %d has the inputs %v, want %v", seed, at, got, inputs)
			}
			if got, want := members(g.Ancestors(at)), slices.Sorted(maps.Keys(m.ancestors[at])); !slices.Equal(got, want) {
				t.Fatalf("seed %d: node %d has the ancestors %v, want %v", seed, at, got, want)
			}
			before := map[int]bool{}
			for _, input := range inputs {
				for _, earlier := range m.inputs[input] {
					maps.Copy(before, m.ancestors[earlier])
				}
			}
			if got, want := members(g.Before(g.Inputs(at))), slices.Sorted(maps.Keys(before)); !slices.Equal(got, want) {
				t.Fatalf("seed %d: before the inputs of %d are %v, want %v", seed, at, got, want)
			}
			from := random.IntN(at + 1)
			path := g.Path(from, []int{at})
			for i := 1; i < len(path); i++ {
				if !slices.Contains(m.inputs[path[i]], int32(path[i-1])) {
					t.Fatalf("seed %d: the path %v has a step that is no input", seed, path)
				}
			}
			if want := m.distances(from)[at]; len(path) != want || want > 0 && (path[0] != from || path[want-1] != at) {
				t.Fatalf("seed %d: the path from %d to %d is %v, want %d nodes", seed, from, at, path, want)
			}
		}
	}
}

func TestListsWrittenOutInFullTakeLinearSpace(t *testing.T) {
	const agents, turns = 3, 300
	g := empty(t)
	record(t, g, user("system"))
	var histories [agents][]string
	for turn := range agents * turns {
		history, id := &histories[turn%agents], strconv.Itoa(turn)
		record(t, g, user(id, append([]string{"system"}, *history...)...))
		*history = append(*history, id)
	}
	if stored := len(reload(t, g).inputs); stored > 2*agents*turns {
		t.Errorf("%d nodes store %d inputs", g.Len(), stored)
	}
}

func TestADamagedNodeIsRefused(t *testing.T) {
	g := empty(t)
	record(t, g, conversation...)
	g = reload(t, g)
	stray := &Body{Event: user("stray"), Caller: -1, inputs: List{own: []int32{99}}}
	for i, damage := range []func(kv.Batch){
		func(b kv.Batch) { b.Set(appendPosition([]byte("n"), 9), stray.encode(nil)) },
		func(b kv.Batch) { b.Set(appendPosition([]byte("n"), 8), []byte{1, 2}) },
		func(b kv.Batch) { b.Delete(appendPosition([]byte("n"), 7)) },
	} {
		if err := g.bodies.db.Write(damage); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(g.bodies.db, prefix); !errors.Is(err, wire.ErrCorrupt) || !strings.HasSuffix(err.Error(), fmt.Sprint("node ", 9-i)) {
			t.Errorf("damage %d: got %v", i, err)
		}
	}
}

func FuzzDecodeBody(f *testing.F) {
	for _, event := range conversation[:9] {
		f.Add((&Body{Event: event, inputs: List{1, 2, []int32{3}}}).encode(nil))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		if body, err := decodeBody(record); err == nil {
			if again, err := decodeBody(body.encode(nil)); err != nil || !reflect.DeepEqual(body, again) {
				t.Errorf("%+v came back as %+v, %v", body, again, err)
			}
		}
	})
}
