package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/forebear-dev/forebear/datalog/value"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// The query brings its own policy, so that it means the same under any vocabulary, or none.
var tipsPolicy = &pb.Policy{Sources: []*pb.PolicySource{{Name: "tips.dl", Text: "tip(n) :- n = latest m : { ancestor(m) }."}}}

// Tips is the nodes that no other depends on. As the inputs of a check, they put all of the session in
// its ancestry. The list is never nil.
func (s *Session) Tips(ctx context.Context) ([]string, error) {
	const most = 10_000
	response, err := s.client.Query(ctx, &pb.QueryRequest{Session: s.id, Goal: "tip(n)", Policy: tipsPolicy, Limit: most})
	if err != nil {
		return nil, err
	}
	if response.Truncated {
		return nil, fmt.Errorf("the session has more than %d branches", most)
	}
	tips := []string{}
	for _, row := range response.Rows {
		id, err := value.ParseString(row.ValuesJson[0])
		if err != nil || row.Doubt != "" {
			return nil, errors.New("the server could not say what the session's newest messages are")
		}
		tips = append(tips, id.Text())
	}
	return tips, nil
}
