package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/explore/source"
	"github.com/forebear-dev/forebear/internal/term"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

func init() { register("query", "Answer a Datalog goal, one row a line.", &queryCommand{}) }

type queryCommand struct {
	Goal string `arg:"" help:"The conditions of a rule, such as: result(node, \"pay\", args, _), args.amount > 100"`

	Session  string   `short:"s" placeholder:"ID" help:"The session to ask. The default is every one."`
	At       []string `sep:"none" placeholder:"NODE" xor:"place" help:"See only this node and its ancestry. It may be repeated."`
	Decision uint64   `placeholder:"N" xor:"place" help:"See what this stored decision saw, its call too."`
	Rules    []string `sep:"none" placeholder:"TEXT" help:"Scratch rules for the goal to use."`
	Limit    uint32   `placeholder:"N" help:"Print at most this many rows."`
	JSON     bool     `help:"Print an object for each row, in place of tab-separated values."`
	sourceFlags
}

func (c *queryCommand) Run(ctx context.Context, console *console) error {
	return c.explore(ctx, console, func(s *source.Source) error {
		request := s.NewQuery(c.Goal, c.Rules)
		request.DecisionId, request.Limit = c.Decision, cmp.Or(c.Limit, math.MaxUint32)
		if len(c.At) > 0 {
			request.Inputs = &pb.Inputs{Ids: c.At}
		}
		// With one session there is no need to say which.
		session, err := s.Session(ctx, c.Session)
		request.AllSessions = (errors.Is(err, source.ErrSeveral) || errors.Is(err, source.ErrNone)) && len(c.At) == 0 && c.Decision == 0
		if err != nil && !request.AllSessions {
			return err
		}
		request.Session = session
		answer, err := s.Client.Query(ctx, request)
		if err != nil {
			return err
		}
		if err := c.print(console, answer, request.GetAllSessions()); err != nil {
			return err
		}
		if answer.GetTruncated() && (c.Limit == 0 || len(answer.GetRows()) < int(c.Limit)) {
			return fmt.Errorf("the answer is too large and stops after %s: narrow the goal, or pick a session", term.Count(len(answer.GetRows()), "row"))
		}
		return nil
	})
}

// print keeps unknown rows off standard output, where a script would take them for true.
func (c *queryCommand) print(console *console, answer *pb.QueryResponse, several bool) error {
	if c.JSON && slices.Contains(answer.GetColumns(), "session") {
		return errors.New("--json names each row's session, so the goal's variable `session` needs another name")
	}
	out := bufio.NewWriter(console.out)
	for _, row := range answer.GetRows() {
		line := tabbedRow(row, several)
		if c.JSON {
			line = jsonRow(answer.GetColumns(), row)
		}
		if row.GetDoubt() != "" {
			fmt.Fprintf(console.err, "unknown: %s\t%s\n", line, term.Line(row.GetDoubt()))
		} else {
			fmt.Fprintln(out, line)
		}
	}
	return out.Flush()
}

func jsonRow(columns []string, row *pb.Row) string {
	line := value.String(row.GetSession()).AppendJSON([]byte(`{"session":`))
	for i, text := range row.GetValuesJson() {
		line = append(append(value.String(columns[i]).AppendJSON(append(line, ',')), ':'), text...)
	}
	return term.JSON(string(line) + "}")
}

func tabbedRow(row *pb.Row, withSession bool) string {
	var cells []string
	if withSession {
		cells = append(cells, term.Line(row.GetSession()))
	}
	for _, text := range row.GetValuesJson() {
		if !strings.HasPrefix(text, `"`) {
			cells = append(cells, term.JSON(text))
		} else if parsed, err := value.ParseString(text); err == nil {
			cells = append(cells, term.Line(parsed.Text()))
		} else {
			cells = append(cells, term.Line(text))
		}
	}
	if len(cells) == 0 {
		return "true"
	}
	return strings.Join(cells, "\t")
}
