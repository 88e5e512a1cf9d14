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
	pos := r.pos(list)
	top := syntax.At(pos)
	file := &syntax.File{Source: source, Imports: []*syntax.Import{{Pos: pos, Path: "std/constitution"}}}
	matchers := make([]value.Value, len(rules))
	for i, rule := range rules {
		file.Rules = append(file.Rules, rule.translate())
		matchers[i] = value.Object(
			value.Member{Key: "id", Value: value.String(rule.id)},
			value.Member{Key: "keywords", Value: value.Array(rule.keywords...)},
			value.Member{Key: "patterns", Value: value.Array(rule.patterns...)},
		)
	}
	ids, text := top.Var("ids"), top.Var("text")
	file.Rules = append(file.Rules, ruleAt(pos,
		top.Atom("constitution_found", &syntax.Object{Pos: pos, Keys: []string{source.Name}, Values: []syntax.Expr{ids}}),
		top.Atom("constitution_text", text),
		top.Compare(ids, "=", top.Call("matching_rules", text, top.Const(value.Array(matchers...)))),
		top.Compare(top.Call("len", ids), ">", top.Const(value.Int(0))),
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
	here := syntax.At(r.pos)
	found := here.Var("found")
	body := []syntax.Cond{
		here.Atom("constitution_found", found),
		here.Compare(here.Text(r.id), "in", &syntax.Index{Pos: r.pos, Of: found, Key: here.Text(r.pos.File())}),
	}
	for i, c := range r.conditions {
		body = append(body, c.translate(here, here.Var("value"+strconv.Itoa(i+1))))
	}
	time := here.Var("time")
	if r.from.Kind() != value.KindAbsent || r.before.Kind() != value.KindAbsent {
		body = append(body, here.Atom("constitution_time", time))
	}
	if r.from.Kind() != value.KindAbsent {
		body = append(body, here.Compare(time, ">=", here.Const(r.from)))
	}
	if r.before.Kind() != value.KindAbsent {
		body = append(body, here.Compare(time, "<", here.Const(r.before)))
	}
	return ruleAt(r.pos, here.Atom(r.verdict, here.Text("["+r.id+"] "+strings.Join(strings.Fields(r.text), " "))), body...)
}

func (c condition) translate(here syntax.At, v syntax.Expr) syntax.Cond {
	holds := syntax.AllOf(here.Atom("constitution_context", here.Text(c.key), v), here.Atom("condition_holds", v, here.Const(c.test)))
	if c.whenMissing.Kind() == value.KindBool && !c.whenMissing.IsTrue() {
		return holds
	}
	missing := []syntax.Cond{&syntax.Not{Pos: syntax.Pos(here), Cond: here.Atom("constitution_context", here.Text(c.key), here.Var("_"))}}
	if !c.whenMissing.IsTrue() {
		missing = append(missing, here.Atom("condition_holds", here.Const(value.Null()), here.Const(c.test)))
	}
	return &syntax.Or{Pos: syntax.Pos(here), Conds: []syntax.Cond{holds, syntax.AllOf(missing...)}}
}

func ruleAt(pos syntax.Pos, head *syntax.Atom, body ...syntax.Cond) *syntax.Rule {
	return &syntax.Rule{Pos: pos, End: pos, Head: head, Body: syntax.AllOf(body...)}
}
