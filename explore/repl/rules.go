package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/explore/source"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/stdlib"
)

func (s *Shell) define(ctx context.Context, text string) error {
	text = strings.TrimSpace(text)
	if text == "" {
		return errors.New("usage: :define FACTS")
	}
	return s.setScratch(ctx, append(slices.Clone(s.scratch), text))
}

// setScratch keeps the old rules unless the new ones compile, so that one slip does not break every query.
func (s *Shell) setScratch(ctx context.Context, scratch []string) error {
	if _, err := s.client().Query(ctx, s.queryRequest("1 = 1", scratch)); err != nil && len(scratch) > 0 {
		return err
	}
	s.scratch, s.more = scratch, nil
	s.note("%s", term.Count(len(scratch), "scratch rule"))
	return nil
}

func (s *Shell) listRules(context.Context, []string) error {
	if len(s.scratch) == 0 {
		s.note("no scratch rules")
	}
	for i, rule := range s.scratch {
		s.printf("%s %s\n", s.colors.Dim(fmt.Sprintf("%3d", i+1)), strings.ReplaceAll(term.Text(rule), "\n", "\n    "))
	}
	return nil
}

func (s *Shell) forget(ctx context.Context, words []string) error {
	if len(words) == 0 {
		return s.setScratch(ctx, nil)
	}
	n, err := number(words[0], "a rule's number")
	if err != nil || n > len(s.scratch) {
		return fmt.Errorf("there is no scratch rule %s; :rules lists them", words[0])
	}
	return s.setScratch(ctx, slices.Delete(slices.Clone(s.scratch), n-1, n))
}

func (s *Shell) reload(ctx context.Context, words []string) error {
	if err := s.source.Reload(ctx, strings.Join(words, "")); err != nil {
		return err
	}
	s.more = nil
	if s.source.Replays() {
		s.note("replayed")
	} else {
		s.note("reloaded, for queries and :try; stored decisions keep the policy of their time")
	}
	// A trace may have been edited too.
	session, nodes, decision := s.session, s.nodes, s.decision.GetDecision().GetId()
	err := s.enter(ctx, session)
	if err == nil && decision != 0 {
		err = s.standAtDecision(ctx, []string{strconv.FormatUint(decision, 10)})
	} else if err == nil {
		err = s.at(ctx, nodes)
	}
	if err != nil {
		s.nodes, s.decision = nil, nil
		return err
	}
	if _, err := s.client().Query(ctx, s.queryRequest("1 = 1", s.scratch)); err != nil {
		return fmt.Errorf("the scratch rules no longer fit the policy, so :forget them: %w", source.Plain(err))
	}
	return nil
}

// basePolicy is the policy whose relations a query can name. With none, it is an empty one.
func (s *Shell) basePolicy(ctx context.Context) (policy *stdlib.Policy, config map[string]value.Value, err error) {
	if s.source.Policy != nil {
		return s.source.Policy.Source(), s.source.Policy.Config(), nil
	}
	hash := cmp.Or(s.decision.GetSessionPolicyHash(), s.decision.GetServerPolicyHash())
	if s.decision == nil {
		session, err := s.client().GetSession(ctx, &pb.GetSessionRequest{Session: s.session})
		if err != nil {
			return nil, nil, err
		}
		hash = session.GetSession().GetPolicyHash()
	}
	stored, err := s.client().GetPolicy(ctx, &pb.GetPolicyRequest{Session: s.session, Hash: hash})
	if hash == "" && connect.CodeOf(err) == connect.CodeNotFound {
		policy, err = stdlib.FromText("empty.dl", "")
		return policy, nil, err
	}
	if err == nil {
		config, err = wire.DecodeObject("the config", stored.GetConfigJson())
	}
	if err == nil {
		policy, err = wire.DecodePolicy(stored.GetPolicy())
	}
	return policy, config, err
}

// scratchPolicy is the base policy with the scratch rules, where it can as a file of their own, so that
// they keep their line numbers.
func (s *Shell) scratchPolicy(ctx context.Context) (*monitor.Policy, error) {
	base, config, err := s.basePolicy(ctx)
	if err != nil {
		return nil, err
	}
	const scratch = "(scratch).dl"
	main, files := base.Name(), base.Texts()
	files[scratch] = strings.Join(s.scratch, "\n")
	switch {
	case base.IsSASY(): // It has no imports.
		files[main] += "\n" + files[scratch]
	case stdlib.IsConstitution(main) || stdlib.IsModule(main): // These cannot import, and once imported they allow nothing.
		if !stdlib.IsModule(main) {
			main = "./" + main
		}
		files[scratch] += fmt.Sprintf("\nimport %q\nallow :- call(_, _) ; http(_, _, _, _).", main)
		main = scratch
	default:
		files[main] += fmt.Sprintf("\nimport %q", "./"+scratch)
	}
	if len(s.scratch) > 0 {
		if base, err = stdlib.FromSources(main, files); err != nil {
			return nil, err
		}
	}
	return monitor.Compile(base, stdlib.Options{Config: config})
}

// A name is a relation or a function that a query can use.
type name struct {
	name, signature, doc string
}

func (s *Shell) vocabulary(ctx context.Context) (names []name, err error) {
	program, err := s.scratchPolicy(ctx)
	if err != nil {
		return nil, err
	}
	add := func(head string, columns []string, doc string) {
		signature := head
		if len(columns) > 0 {
			signature += "(" + strings.Join(columns, ", ") + ")"
		}
		names = append(names, name{head, signature, doc})
	}
	for _, relation := range program.Relations() {
		columns := slices.Repeat([]string{"_"}, relation.Arity)
		switch {
		case relation.Source != nil:
			for i, column := range relation.Source.Columns {
				columns[i] = column.Name
			}
			add(relation.Name, columns, relation.Source.Doc)
		case len(relation.Rules) > 0:
			first := relation.Rules[0]
			add(relation.Name, columns, fmt.Sprintf("%s, from %s:%d", term.Count(len(relation.Rules), "rule"), first.File(), first.Line))
		}
	}
	for _, function := range program.Prelude.Functions {
		add(function.Name, slices.Repeat([]string{"_"}, len(function.Params)), function.Doc)
	}
	return names, nil
}

func (s *Shell) listRelations(ctx context.Context, words []string) error {
	names, err := s.vocabulary(ctx)
	if err != nil {
		return err
	}
	table := term.Table{Header: []string{"name", "meaning"}}
	for _, n := range names {
		if strings.Contains(n.name, strings.Join(words, "")) {
			table.Rows = append(table.Rows, []string{n.signature, n.doc})
		}
	}
	s.table(table)
	return nil
}
