package service

import (
	"context"
	"errors"

	"connectrpc.com/connect"

	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// FormatToolCall renders a call as a constitution sees it.
func (s *Service) FormatToolCall(context.Context, *pb.FormatToolCallRequest) (*pb.FormatToolCallResponse, error) {
	return nil, connect.NewError(connect.CodeUnimplemented, errors.New("constitutions are not built yet"))
}
