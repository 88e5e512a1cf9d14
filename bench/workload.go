// Package bench makes synthetic histories, and times the monitor on them.
package bench

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/forebear-dev/forebear/monitor"
)

// Policy is the policy to time on a Workload.
//
//go:embed workload.dl
var Policy string

// A Shape is how the turns of a history depend on each other.
type Shape string

// The shapes.
const (
	Chat        Shape = "chat"        // One conversation.
	Dense       Shape = "dense"       // One conversation, where each model call lists every earlier message.
	Interleaved Shape = "interleaved" // Four agents taking turns, with a rare hand-off.
	Fanout      Shape = "fanout"      // Eight branches that fork and join, over and over.
	Retries     Shape = "retries"     // One conversation, with an abandoned call and result in each turn.
)

// Shapes lists every shape.
var Shapes = []Shape{Chat, Dense, Interleaved, Fanout, Retries}

var (
	tools = []string{"fetch_page", "read_file", "approve", "pay", "refund", "send_email", "delete_file", "lookup"}
	words = strings.Fields("order invoice ticket customer report account shipped pending review total")
)

// A Workload is an endless history. One seed always gives the same one.
type Workload struct {
	shape     Shape
	random    *rand.Rand
	made      int
	queue     []monitor.Event
	approvals []approval

	tips   [4]string      // The newest message of each agent, or in [0] of the conversation.
	listed monitor.Prefix // Dense: the inputs of the last model call,
	since  []string       // and the messages from that one on.
}

type approval struct {
	id     string
	amount int
}

// New starts a history.
func New(shape Shape, seed uint64) *Workload {
	w := &Workload{shape: shape, random: rand.New(rand.NewPCG(seed, 0)), approvals: []approval{{"none", 1}}}
	root := w.emit(monitor.Event{Role: monitor.RoleSystem, Text: w.text(80), Inputs: []string{}})
	w.tips, w.since = [...]string{root, root, root, root}, []string{root}
	return w
}

// Next is the next event. Its inputs are always given, and in a Dense history they use Shared.
func (w *Workload) Next() monitor.Event {
	if len(w.queue) == 0 {
		w.round()
	}
	event := w.queue[0]
	w.queue = w.queue[1:]
	return event
}

func (w *Workload) round() {
	switch tip := &w.tips[0]; w.shape {
	case Chat, Dense:
		*tip = w.turn("main", *tip)
	case Retries:
		w.turn("main", *tip)
		*tip = w.turn("main", *tip)
	case Fanout:
		ends := make([]string, 8)
		for i := range ends {
			ends[i] = w.turn("worker"+strconv.Itoa(i), *tip)
		}
		*tip = w.turn("main", ends...)
	case Interleaved:
		i := w.random.IntN(len(w.tips))
		inputs := []string{w.tips[i]}
		if other := pick(w, w.tips[:]); w.random.Float64() < 0.01 && other != w.tips[i] {
			inputs = []string{other, w.tips[i]}
		}
		w.tips[i] = w.turn("agent"+strconv.Itoa(i), inputs...)
	default:
		panic("bench: unknown shape " + w.shape)
	}
}

// turn emits a model call and its result, sometimes after a user's message, and returns the result's id.
func (w *Workload) turn(agent string, inputs ...string) string {
	if w.random.Float64() < 0.3 {
		answer := pick(w, []string{"yes ", "no "}) + w.text(12)
		user := w.emit(monitor.Event{Role: monitor.RoleUser, Text: answer, Inputs: []string{inputs[len(inputs)-1]}})
		inputs = append(inputs, user)
	}
	tool := pick(w, tools)
	if tool == "approve" {
		w.approvals = append(w.approvals, approval{"inv-" + strconv.Itoa(w.made), 1 + w.random.IntN(900)})
	}
	call := monitor.Call{ID: "c" + strconv.Itoa(w.made), Tool: tool, Args: w.Args(tool)}
	message := monitor.Event{Role: monitor.RoleAssistant, Agent: agent, Inputs: inputs, Calls: []monitor.Call{call}}
	if w.shape == Dense {
		message.Shared, message.Inputs, w.since = w.listed, w.since, nil
	}
	id := w.emit(message)
	w.listed = monitor.Prefix{Node: id, Count: message.Shared.Count + len(message.Inputs)}
	return w.emit(monitor.Event{Role: monitor.RoleTool, Call: call.ID, Text: `{"body":"` + w.text(40) + `"}`, Inputs: []string{id}})
}

// Args makes up arguments for a call to one of the workload's tools, at this point of the history.
func (w *Workload) Args(tool string) string {
	switch tool {
	case "approve", "pay":
		a := w.approvals[len(w.approvals)-1]
		if tool == "pay" {
			a = pick(w, w.approvals)
			a.amount += pick(w, []int{0, 0, 1})
		}
		return fmt.Sprintf(`{"id":%q,"amount":%d}`, a.id, a.amount)
	case "refund":
		return fmt.Sprintf(`{"order":%d,"amount":%d}`, w.made, 1+w.random.IntN(40))
	case "send_email":
		return fmt.Sprintf(`{"to":%q,"body":%q}`, pick(w, []string{"pat@acme.example", "sam@other.example"}), w.text(20))
	case "read_file", "delete_file":
		folder := "public"
		if w.random.Float64() < 0.05 {
			folder = "secret"
		}
		return fmt.Sprintf(`{"path":"/srv/%s/%d.txt"}`, folder, w.made)
	default:
		return `{"query":"` + w.text(4) + `"}`
	}
}

func (w *Workload) emit(event monitor.Event) string {
	w.made++
	event.ID = "m" + strconv.Itoa(w.made)
	w.queue = append(w.queue, event)
	if w.shape == Dense {
		w.since = append(w.since, event.ID)
	}
	return event.ID
}

func (w *Workload) text(length int) string {
	chosen := make([]string, length)
	for i := range chosen {
		chosen[i] = pick(w, words)
	}
	return strings.Join(chosen, " ")
}

func pick[T any](w *Workload, from []T) T { return from[w.random.IntN(len(from))] }

// RequestFor is the check of a call that a message makes.
func RequestFor(message monitor.Event, call monitor.Call) monitor.Request {
	return monitor.Request{Tool: call.Tool, Args: call.Args, CallID: call.ID, Agent: message.Agent, Inputs: []string{message.ID}}
}
