package scenario

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/forebear-dev/forebear/monitor"
)

const (
	maxRepeat = 100_000
	verbHint  = "a step has one of user, system, assistant, external, ran, failed, allow, ask, deny and wait"
)

// keysOf lists the other keys that a step with a verb may have. It is nil for a word that is no verb.
func keysOf(verb string) []string {
	const (
		node    = "id inputs agent writer metadata time repeat "
		call    = node + "args returns "
		checked = call + "caller roles context reason reasons warning warnings suggestion suggestions credential credentials "
	)
	switch verb {
	case "user", "system", "assistant":
		return strings.Fields(node)
	case "external":
		return strings.Fields(node + "origin")
	case "ran", "failed":
		return strings.Fields(call)
	case "allow", "deny":
		return strings.Fields(checked)
	case "ask":
		return strings.Fields(checked + "approved")
	case "wait":
		return []string{}
	}
	return nil
}

// step reads one step. The ids are those of the steps before it, and it adds its own.
func (r *reader) step(node *yaml.Node, defaults actor, ids map[string]bool) step {
	s := step{pos: r.pos(node), actor: defaults, repeat: 1}
	fields := r.fields(node, "a step")
	at := slices.IndexFunc(fields, func(f field) bool { return keysOf(f.key.Value) != nil })
	if at < 0 {
		r.fail(node, verbHint, "this step does nothing")
		return s
	}
	verb := fields[at].key.Value
	r.verb(&s, fields[at])
	for _, f := range slices.Delete(fields, at, at+1) {
		switch key := f.key.Value; {
		case keysOf(key) != nil:
			r.fail(f.key, verbHint+"; start the next step with a dash", "this step has both %s and %s", verb, key)
		case !slices.Contains(keysOf(verb), key) || s.http != nil && (key == "args" || key == "returns"):
			r.fail(f.key, keyHint(verb, f), "this %s step cannot have %q", verb, key)
		default:
			r.refine(&s, f, ids)
		}
	}
	if s.id != "" {
		ids[s.id] = true
	}
	return s
}

func keyHint(verb string, f field) string {
	switch {
	case f.value.Value == "" && f.value.ShortTag() == "!!null":
		return "between braces, text that has a comma needs quotes"
	case len(keysOf(verb)) == 0:
		return ""
	}
	return "it can have " + strings.Join(keysOf(verb), ", ")
}

func (r *reader) verb(s *step, f field) {
	switch verb := f.key.Value; verb {
	case "wait":
		var err error
		if s.wait, err = time.ParseDuration(r.text(f.value)); err != nil || s.wait < 0 {
			r.fail(f.value, "write it as 90s, 15m or 48h", "this is not a length of time")
		}
	case "external":
		s.role, s.text, s.origin = verb, r.textOrJSON(f.value), "test"
	case "ran", "failed":
		s.role, s.tool, s.returns, s.failed = monitor.RoleAssistant, r.text(f.value), new("ok"), verb == "failed"
	case "allow", "ask", "deny":
		s.role, s.expect = monitor.RoleAssistant, &expectation{verdict: verb}
		if r.resolve(f.value).Kind == yaml.MappingNode {
			s.http = r.http(f.value)
		} else {
			s.tool = r.text(f.value)
		}
	default:
		s.role, s.text = verb, r.text(f.value)
	}
}

func (r *reader) http(node *yaml.Node) *monitor.HTTP {
	request := &monitor.HTTP{Method: "GET", Headers: map[string]string{}}
	for _, f := range r.fields(node, "a request") {
		switch f.key.Value {
		case "method":
			request.Method = strings.ToUpper(r.text(f.value))
		case "url":
			request.URL = r.text(f.value)
		case "body":
			request.Body = r.textOrJSON(f.value)
		case "headers":
			for _, header := range r.fields(f.value, "headers") {
				request.Headers[header.key.Value] = r.text(header.value)
			}
		default:
			r.fail(f.key, "a request has method, url, headers and body; a tool call is written allow: TOOL, with args beside it",
				"unknown key %q", f.key.Value)
		}
	}
	if request.URL == "" {
		r.fail(node, "", "this request has no url")
	}
	return request
}

func (r *reader) refine(s *step, f field, ids map[string]bool) {
	switch key := f.key.Value; key {
	case "id":
		if s.id = r.text(f.value); ids[s.id] {
			r.fail(f.value, "", "an earlier step has the id %q", s.id)
		}
	case "inputs":
		s.inputs = r.texts(f.value)
		if i := slices.IndexFunc(s.inputs, func(id string) bool { return !ids[id] }); i >= 0 {
			r.fail(f.value, "give that step an id", "no earlier step has the id %q", s.inputs[i])
		}
	case "metadata":
		s.metadata = string(r.value(f.value, 0).AppendJSON(nil))
	case "time":
		s.time = r.time(f.value)
	case "repeat":
		if s.repeat, _ = strconv.Atoi(r.text(f.value)); s.repeat < 1 || s.repeat > maxRepeat {
			r.fail(f.value, "", "repeat must be a whole number from 1 to %d", maxRepeat)
		}
	case "origin":
		s.origin = r.text(f.value)
	case "args":
		s.args = r.textOrJSON(f.value)
	case "returns":
		s.returns = new(r.textOrJSON(f.value))
	case "approved":
		if s.expect.approved = r.value(f.value, 0).IsTrue(); r.resolve(f.value).ShortTag() != "!!bool" {
			r.fail(f.value, "", "approved must be true or false")
		}
	default:
		if !r.actorKey(&s.actor, f) {
			kind, exact := strings.CutSuffix(key, "s")
			s.expect.lists = append(s.expect.lists, expectedList{kind, r.texts(f.value), exact})
		}
	}
}
