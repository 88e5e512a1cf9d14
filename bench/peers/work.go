package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/forebear-dev/forebear/bench"
	"github.com/forebear-dev/forebear/monitor"
)

// A job is one conversation, and calls to check at its end.
type job struct {
	events []monitor.Event
	calls  []monitor.Call
}

// The calls reach each rule in turn, so any multiple of this many is a fair mix.
const callsPerRound = 8

func newJob(messages int) job {
	var j job
	w := bench.New(bench.Chat, 1)
	for range messages {
		j.events = append(j.events, w.Next())
	}
	for i := range 32 * callsPerRound {
		tool := []string{"send_email", "pay", "refund", "delete_file"}[i%4]
		j.calls = append(j.calls, monitor.Call{Tool: tool, Args: w.Args(tool)})
	}
	return j
}

func (j job) tip() string { return j.events[len(j.events)-1].ID }

// arguments is every field that the workload's tools take.
type arguments struct {
	ID     string `json:"id,omitempty"`
	To     string `json:"to,omitempty"`
	Path   string `json:"path,omitempty"`
	Amount int    `json:"amount,omitempty"`
}

func parseArguments(text string) (args arguments) {
	check(json.Unmarshal([]byte(text), &args))
	return args
}

// eachResult visits each tool result, with the call that it answers.
func (j job) eachResult(visit func(node, tool string, args arguments)) {
	for i, event := range j.events {
		if event.Role == monitor.RoleTool {
			call := j.events[i-1].Calls[0]
			visit(event.ID, call.Tool, parseArguments(call.Args))
		}
	}
}

// A fact is a relation's name, then its columns as strings and numbers. The Datalog peers take these.
type fact []any

func number(node string) int { return must(strconv.Atoi(strings.TrimPrefix(node, "m"))) }

func (j job) facts() (facts []fact) {
	for _, event := range j.events {
		for _, input := range event.Inputs {
			facts = append(facts, fact{"parent", number(event.ID), number(input)})
		}
		if event.Role == monitor.RoleUser {
			facts = append(facts, fact{"said", number(event.ID), event.Text})
		}
	}
	j.eachResult(func(id, tool string, args arguments) {
		switch node := number(id); tool {
		case "fetch_page":
			facts = append(facts, fact{"fetched", node})
		case "read_file":
			facts = append(facts, fact{"read", node, args.Path})
		case "approve":
			facts = append(facts, fact{"approval", node, args.ID, args.Amount})
		case "refund":
			facts = append(facts, fact{"refunded", node, args.Amount})
		}
	})
	return facts
}

func callFact(call monitor.Call) fact {
	switch args := parseArguments(call.Args); call.Tool {
	case "send_email":
		return fact{"mail", args.To}
	case "pay":
		return fact{"pay", args.ID, args.Amount}
	case "refund":
		return fact{"refund", args.Amount}
	default:
		return fact{"delete", args.Path}
	}
}

// payments are calls for the rule that reads no history.
func payments() (j job) {
	for i := range 32 * callsPerRound {
		j.calls = append(j.calls, monitor.Call{Tool: "pay", Args: fmt.Sprintf(`{"id":"inv-%d","amount":%d}`, i, i*37%1200)})
	}
	return j
}

func must[T any](result T, err error) T {
	check(err)
	return result
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
