// Package constitution translates an ACGS constitution into Datalog. The rule
//
//   - {id: SQL, text: No destructive SQL, keywords: [drop table], valid_from: 2025-01-01}
//
// of rules.yaml becomes, at the same line,
//
//	deny("[SQL] No destructive SQL") :-
//	    constitution_found(found), "SQL" in found["rules.yaml"], constitution_time(time), time >= 1735689600.
//
// and one more rule matches all the keywords and patterns in a single pass:
//
//	constitution_found({"rules.yaml": ids}) :- constitution_text(text), ids = matching_rules(text, […]), len(ids) > 0.
//
// No rule gives that relation a key, so all share one evaluation of it. The other relations are in the
// module std/constitution.
package constitution

import (
	"strconv"
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// Parse reads a constitution in YAML or JSON. A fault in it is a *syntax.Error.
func Parse(source *syntax.Source) (*syntax.File, error) {
	r := &reader{source: source}
	root := r.document()
	list := r.mapping(root, "a constitution").at("rules")
	if isNull(list) {
		r.fail(root, "a constitution needs a list of rules, under the key rules")
	}
	rules := r.rules(list)
	if r.err != nil {
		return nil, r.err
	}
	top := at{r.pos(list)}
	file := &syntax.File{Source: source, Imports: []*syntax.Import{{Pos: top.Pos, Path: "std/constitution"}}}
	matchers := make([]value.Value, len(rules))
	for i, rule := range rules {
		file.Rules = append(file.Rules, rule.translate())
		matchers[i] = value.Object(
			value.Member{Key: "id", Value: value.String(rule.id)},
			value.Member{Key: "keywords", Value: value.Array(rule.keywords...)},
			value.Member{Key: "patterns", Value: value.Array(rule.patterns...)},
		)
	}
	ids, text := top.variable("ids"), top.variable("text")
	file.Rules = append(file.Rules, top.rule(
		top.atom("constitution_found", &syntax.Object{Pos: top.Pos, Keys: []string{source.Name}, Values: []syntax.Expr{ids}}),
		top.atom("constitution_text", text),
		top.compare(ids, "=", top.call("matching_rules", text, top.constant(value.Array(matchers...)))),
		top.compare(top.call("len", ids), ">", top.constant(value.Int(0))),
	))
	return file, nil
}

// RuleID recovers the id from a reason that a constitution or std/governance gave: "[id] text".
func RuleID(reason string) (id string, ok bool) {
	head, _, found := strings.Cut(reason, "] ")
	if id, ok = strings.CutPrefix(head, "["); !ok || !found {
		return "", false
	}
	return id, true
}

func (r rule) translate() *syntax.Rule {
	here := at{r.pos}
	found := here.variable("found")
	body := []syntax.Cond{
		here.atom("constitution_found", found),
		here.compare(here.text(r.id), "in", &syntax.Index{Pos: r.pos, Of: found, Key: here.text(r.pos.File())}),
	}
	for i, c := range r.conditions {
		body = append(body, c.translate(here, here.variable("value"+strconv.Itoa(i+1))))
	}
	time := here.variable("time")
	if r.from.Kind() != value.KindAbsent || r.before.Kind() != value.KindAbsent {
		body = append(body, here.atom("constitution_time", time))
	}
	if r.from.Kind() != value.KindAbsent {
		body = append(body, here.compare(time, ">=", here.constant(r.from)))
	}
	if r.before.Kind() != value.KindAbsent {
		body = append(body, here.compare(time, "<", here.constant(r.before)))
	}
	return here.rule(here.atom(r.verdict, here.text("["+r.id+"] "+strings.Join(strings.Fields(r.text), " "))), body...)
}

func (c condition) translate(here at, v syntax.Expr) syntax.Cond {
	holds := here.and(here.atom("constitution_context", here.text(c.key), v), here.atom("condition_holds", v, here.constant(c.test)))
	if c.whenMissing.Kind() == value.KindBool && !c.whenMissing.IsTrue() {
		return holds
	}
	missing := []syntax.Cond{&syntax.Not{Pos: here.Pos, Cond: here.atom("constitution_context", here.text(c.key), here.variable("_"))}}
	if !c.whenMissing.IsTrue() {
		missing = append(missing, here.atom("condition_holds", here.constant(value.Null()), here.constant(c.test)))
	}
	return &syntax.Or{Pos: here.Pos, Conds: []syntax.Cond{holds, here.and(missing...)}}
}

// An at builds syntax at one position.
type at struct{ syntax.Pos }

func (a at) variable(name string) syntax.Expr   { return &syntax.Var{Pos: a.Pos, Name: name} }
func (a at) constant(v value.Value) syntax.Expr { return &syntax.Const{Pos: a.Pos, Value: v} }
func (a at) text(text string) syntax.Expr       { return a.constant(value.String(text)) }

func (a at) call(name string, args ...syntax.Expr) syntax.Expr {
	return &syntax.Call{Pos: a.Pos, Name: name, Args: args}
}

func (a at) atom(name string, args ...syntax.Expr) *syntax.Atom {
	return &syntax.Atom{Pos: a.Pos, Name: name, Args: args}
}

func (a at) compare(left syntax.Expr, op string, right syntax.Expr) syntax.Cond {
	return &syntax.Compare{Pos: a.Pos, Op: op, Left: left, Right: right}
}

func (a at) and(conds ...syntax.Cond) syntax.Cond {
	if len(conds) == 1 {
		return conds[0]
	}
	return &syntax.And{Pos: a.Pos, Conds: conds}
}

func (a at) rule(head *syntax.Atom, body ...syntax.Cond) *syntax.Rule {
	return &syntax.Rule{Pos: a.Pos, End: a.Pos, Head: head, Body: a.and(body...)}
}
