// Package lint finds what a policy that compiles may still have wrong.
//
// Most checks read a rule as its ways (ways.go): the flat conjunctions that result from multiplying out
// its disjunctions and writing its helper relations in place. In a way, each expression can be followed
// back to the source and field that it reads (terms.go).
package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/stdlib"
	"github.com/forebear-dev/forebear/stdlib/sasy"
)

// A Finding is one suspect place.
type Finding struct {
	Check   string `json:"check"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
	Hint    string `json:"hint"`

	text string // Of the whole file.
}

// String has the form of a compile error: the place and message, the line with a caret, and the hint.
func (f Finding) String() string {
	pos := syntax.Pos{Source: &syntax.Source{Name: f.File, Text: f.text}, Line: f.Line, Column: f.Column}
	return (&syntax.Error{Pos: pos, Message: f.Message + " [" + f.Check + "]", Hint: f.Hint}).Error()
}

// Check runs every check on policies, and returns the findings in their own files, in order of place.
// Policies may share a file: a relation in it is unused only if none of them uses it.
// With nil tools, the names of tools and fields go unchecked.
func Check(tools Tools, programs ...*stdlib.Program) []Finding {
	var findings []Finding
	readers := map[string]int{}
	for _, program := range programs {
		findings = append(findings, newLinter(program, tools).run()...)
		for _, source := range program.Policy.Sources() {
			readers[program.Policy.Path(source.Name)]++
		}
	}
	reports := map[Finding]int{}
	for _, finding := range findings {
		reports[finding]++
	}
	maps.DeleteFunc(reports, func(f Finding, count int) bool { return f.Check == "unused-relation" && count < readers[f.File] })
	return slices.SortedFunc(maps.Keys(reports), func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column,
			strings.Compare(a.Check, b.Check), strings.Compare(a.Message, b.Message), strings.Compare(a.Hint, b.Hint))
	})
}

func (l *linter) run() []Finding {
	l.noAllow()
	l.unusedRelations()
	l.singleUse()
	l.neverFires()
	l.taintAndEvidence()
	l.mergedSums()
	l.absentFields()
	l.emptyLatest()
	l.gatedAncestry()
	l.growingCost()
	l.unknownNames()
	return l.findings
}

type linter struct {
	*stdlib.Program
	tools     Tools
	relations map[string]*datalog.Relation
	rules     []*syntax.Rule // Every rule with a body, the std modules' too.
	ignored   map[ignore]bool
	findings  []Finding

	gates    map[string]string // In a SASY policy, the gate of each relation that has one.
	derived  map[string]bool   // The relations that can have a row.
	founded  map[string]bool   // Those that could, if each declared relation had one.
	uses     map[string]use
	expanded map[*syntax.Rule][]*way
}

func newLinter(program *stdlib.Program, tools Tools) *linter {
	l := &linter{
		Program: program, tools: tools, relations: map[string]*datalog.Relation{},
		ignored: map[ignore]bool{}, expanded: map[*syntax.Rule][]*way{},
	}
	for _, relation := range program.Relations() {
		l.relations[relation.Name] = &relation
	}
	for _, file := range program.Policy.Files() {
		l.readIgnores(file)
	}
	for _, file := range program.Files {
		for _, rule := range file.Rules {
			if rule.Body != nil {
				l.rules = append(l.rules, rule)
			}
		}
	}
	if program.Policy.IsSASY() {
		l.gates = sasy.Gates(program.Files)
	}
	l.uses, l.derived, l.founded = l.findUses(), l.derivable(false), l.derivable(true)
	return l
}

// own reports whether a place is in a file that the policy's author can edit.
func (l *linter) own(pos syntax.Pos) bool {
	return slices.Contains(l.Policy.Sources(), pos.Source) && (!stdlib.IsModule(pos.File()) || pos.File() == l.Policy.Name())
}

// written reports whether a place is in Datalog that the author typed, and not made from a constitution.
func (l *linter) written(pos syntax.Pos) bool {
	return l.own(pos) && !stdlib.IsConstitution(pos.File())
}

func (l *linter) report(check string, pos syntax.Pos, hint, format string, args ...any) {
	if l.own(pos) && !l.ignored[ignore{check, pos.Source, pos.Line}] {
		l.findings = append(l.findings, Finding{
			check, l.Policy.Path(pos.File()), pos.Line, pos.Column, fmt.Sprintf(format, args...), hint, pos.Source.Text,
		})
	}
}

// An ignore silences one check on one line.
type ignore struct {
	check  string
	source *syntax.Source
	line   int
}

// readIgnores reads the comments "lint:ignore CHECK". One covers the statement that it is in, or else the next.
func (l *linter) readIgnores(file *syntax.File) {
	for _, comment := range file.Comments {
		_, rest, found := strings.Cut(comment.Text, "lint:ignore")
		if !found {
			continue
		}
		first, last := statementAt(file, comment.Line)
		for _, check := range strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune(" \t\n,:.*/", r) }) {
			for line := first; line <= last; line++ {
				l.ignored[ignore{check, file.Source, line}] = true
			}
		}
	}
}

// statementAt is the first and last lines of the first statement that has not ended before a line.
func statementAt(file *syntax.File, line int) (first, last int) {
	consider := func(start, end int) {
		if end >= line && (first == 0 || start < first) {
			first, last = start, end
		}
	}
	for _, decl := range file.Decls {
		consider(decl.Line, decl.Line)
	}
	for _, rule := range file.Rules {
		consider(rule.Line, rule.End.Line)
	}
	return first, last
}

func (l *linter) growingCost() {
	for _, scan := range l.Scans() {
		l.report("growing-cost", scan.Pos, "test one node at a time, and join it to the call with = or by a relation's column",
			"a check's cost will grow with the history: %s", scan.Why)
	}
}
