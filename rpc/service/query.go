package service

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// The limits on the answer to a query.
const (
	DefaultRows = 1000
	MaxRows     = 1_000_000
	answerBytes = 256 << 20
)

// Query answers a goal in one session, or in each that the caller may read.
func (s *Service) Query(ctx context.Context, request *pb.QueryRequest) (*pb.QueryResponse, error) {
	query, err := s.decodeQuery(ctx, request)
	if err != nil {
		return nil, err
	}
	rows := rowCollector{response: new(pb.QueryResponse), limit: int(min(cmp.Or(request.Limit, DefaultRows), MaxRows))}
	if !request.AllSessions {
		session, err := s.Readable(ctx, request.Session)
		if err != nil {
			return nil, err
		}
		return rows.response, rows.add(ctx, session, query)
	}
	if request.Session != "" || request.Inputs != nil || request.DecisionId != 0 {
		return nil, invalid("a query of all sessions cannot name a session, inputs or a decision")
	}
	for info, err := range s.sessions(ctx, "") {
		var session *monitor.Session
		if err == nil {
			session, err = s.Readable(ctx, info.ID)
		}
		if err == nil {
			err = rows.add(ctx, session, query)
		}
		if err != nil && !isNotFound(err) { // A session may be deleted while the query runs.
			return nil, err
		}
		if rows.response.Truncated {
			break
		}
	}
	return rows.response, nil
}

func (s *Service) decodeQuery(ctx context.Context, request *pb.QueryRequest) (monitor.Query, error) {
	query := monitor.Query{Goal: request.Goal, Rules: request.Rules, Decision: request.DecisionId}
	if request.Inputs != nil || request.Call != nil || request.Agent != "" || request.ContextJson != "" {
		supposed, err := wire.DecodeCheck(&pb.CheckRequest{
			Action: &pb.CheckRequest_Call{Call: request.Call}, Inputs: request.Inputs, Agent: request.Agent, ContextJson: request.ContextJson,
		})
		if err != nil {
			return query, err
		}
		Stamp(ctx, &supposed)
		query.Request = &supposed
	}
	var err error
	query.Policy, err = s.Compile(ctx, request.Policy, request.PolicyConfigJson)
	return query, err
}

type rowCollector struct {
	response     *pb.QueryResponse
	limit, bytes int
}

func (c *rowCollector) add(ctx context.Context, session *monitor.Session, query monitor.Query) error {
	query.Limit = max(c.limit-len(c.response.Rows), 1) // Once full, one more row shows that the answer is cut short.
	answer, err := session.Query(ctx, query)
	if err != nil {
		return err
	}
	c.response.Columns, c.response.Truncated = answer.Columns, answer.Truncated
	for _, row := range answer.Rows {
		if len(c.response.Rows) == c.limit || c.bytes > answerBytes {
			c.response.Truncated = true
			break
		}
		encoded := &pb.Row{Session: session.ID(), Doubt: row.Doubt, ValuesJson: wire.Each(row.Values, func(v value.Value) string {
			return string(v.AppendJSON(nil))
		})}
		c.bytes += proto.Size(encoded)
		c.response.Rows = append(c.response.Rows, encoded)
	}
	return nil
}
