package service

import (
	"cmp"
	"context"

	"github.com/forebear-dev/forebear/datalog/value"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/stdlib/constitution"
)

// FormatToolCall renders a call as a constitution sees it.
func (s *Service) FormatToolCall(_ context.Context, request *pb.FormatToolCallRequest) (*pb.FormatToolCallResponse, error) {
	args, err := value.ParseString(cmp.Or(request.ArgsJson, "{}"))
	if err != nil {
		return nil, invalid("the arguments: %w", err)
	}
	text, err := constitution.FormatToolCall(request.Tool, args)
	if err != nil {
		return nil, refusal{err}
	}
	return &pb.FormatToolCallResponse{Text: text}, nil
}
