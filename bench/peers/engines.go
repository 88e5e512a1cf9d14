package main

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"strings"

	"codeberg.org/TauCeti/mangle-go/analysis"
	mangleast "codeberg.org/TauCeti/mangle-go/ast"
	"codeberg.org/TauCeti/mangle-go/engine"
	"codeberg.org/TauCeti/mangle-go/factstore"
	"codeberg.org/TauCeti/mangle-go/parse"
	"github.com/cedar-policy/cedar-go"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/forebear-dev/forebear/monitor"
)

//go:embed policies
var policies embed.FS

var ctx = context.Background()

// forebear checks in process, on a real store. It keeps its grants and, like its peers, no decision log.
func forebear(policy string) func(job) checker {
	return func(j job) checker {
		m := must(monitor.OpenTemporary(monitor.Options{Policy: must(monitor.ParsePolicy("policy.dl", policy)), NoDecisionLog: true, NoApprovals: true}))
		session, inputs := must(m.Session("s")), []string{}
		for _, event := range j.events {
			check(session.Record(ctx, event))
			inputs = []string{event.ID}
		}
		return checker{close: func() { check(m.Close()) }, verdict: func(call monitor.Call) string {
			return must(session.Check(ctx, monitor.Request{Tool: call.Tool, Args: call.Args, Inputs: inputs})).Verdict.String()
		}}
	}
}

func opa(j job) checker {
	type entry = map[string]any
	parents, results, approvals, users := map[string][]string{}, map[string][]entry{}, map[string][]entry{}, []entry{}
	for _, event := range j.events {
		if parents[event.ID] = event.Inputs; event.Role == monitor.RoleUser {
			users = append(users, entry{"node": event.ID, "text": event.Text})
		}
	}
	j.eachResult(func(node, tool string, args arguments) {
		if result := (entry{"node": node, "args": args}); tool == "approve" {
			approvals[args.ID] = append(approvals[args.ID], result)
		} else {
			results[tool] = append(results[tool], result)
		}
	})
	data := must(json.Marshal(entry{"parents": parents, "results": results, "approvals": approvals, "users": users}))
	query := must(rego.New(
		rego.Query("data.workload.verdict"),
		rego.Module("workload.rego", string(must(policies.ReadFile("policies/workload.rego")))),
		rego.Store(inmem.NewFromReaderWithOpts(bytes.NewReader(data), inmem.OptReturnASTValuesOnRead(true))),
	).PrepareForEval(ctx))
	tip := ast.Item(ast.StringTerm("node"), ast.StringTerm(j.tip()))
	return checker{verdict: func(call monitor.Call) string {
		args := ast.NewTerm(must(ast.ValueFromReader(strings.NewReader(call.Args))))
		input := ast.NewObject(tip, ast.Item(ast.InternedTerm("tool"), ast.StringTerm(call.Tool)), ast.Item(ast.InternedTerm("args"), args))
		return must(query.Eval(ctx, rego.EvalParsedInput(input)))[0].Expressions[0].Value.(string)
	}}
}

func mangle(j job) checker {
	program := must(analysis.AnalyzeOneUnit(must(parse.Unit(must(policies.Open("policies/workload.mg")))), nil))
	strata, stratumOf, err := analysis.Stratify(analysis.Program{EdbPredicates: program.EdbPredicates, IdbPredicates: program.IdbPredicates, Rules: program.Rules})
	check(err)
	atom := func(f fact) mangleast.Atom {
		var columns []mangleast.BaseTerm
		for _, column := range f[1:] {
			if text, isText := column.(string); isText {
				columns = append(columns, mangleast.String(text))
			} else {
				columns = append(columns, mangleast.Number(int64(column.(int))))
			}
		}
		return mangleast.NewAtom(f[0].(string), columns...)
	}
	history := factstore.NewMultiIndexedArrayInMemoryStore()
	for _, f := range j.facts() {
		history.Add(atom(f))
	}
	return checker{verdict: func(call monitor.Call) string {
		derived := factstore.NewIndexedInMemoryStore()
		store := factstore.NewMergedStore([]factstore.ReadOnlyFactStore{history}, derived)
		store.Add(atom(fact{"input", number(j.tip())}))
		store.Add(atom(callFact(call)))
		must(engine.EvalStratifiedProgramWithStats(program, strata, stratumOf, store))
		verdict := "allow"
		for _, name := range []string{"ask", "deny"} {
			check(derived.GetFacts(mangleast.NewQuery(mangleast.PredicateSym{Symbol: name, Arity: 1}), func(mangleast.Atom) error {
				verdict = name
				return nil
			}))
		}
		return verdict
	}}
}

const (
	statelessDatalog = `allow :- call(_, _). deny("too large") :- call("pay", p), p.amount > 1000.`
	statelessCedar   = `permit (principal, action, resource);
		forbid (principal, action == Action::"pay", resource) when { context.amount > 1000 };`
)

// cedarGo reads the arguments into a struct, which is quicker than its own JSON reader for records.
func cedarGo(job) checker {
	set := must(cedar.NewPolicySetFromBytes("policy.cedar", []byte(statelessCedar)))
	return checker{verdict: func(call monitor.Call) string {
		args := parseArguments(call.Args)
		decision, diagnostic := cedar.Authorize(set, cedar.EntityMap{}, cedar.Request{
			Principal: cedar.NewEntityUID("Agent", "a"), Action: cedar.NewEntityUID("Action", cedar.String(call.Tool)), Resource: cedar.NewEntityUID("Tool", "t"),
			Context: cedar.NewRecord(cedar.RecordMap{"id": cedar.String(args.ID), "amount": cedar.Long(args.Amount)}),
		})
		if len(diagnostic.Errors) > 0 {
			panic(diagnostic.Errors)
		}
		return decision.String()
	}}
}
