package server

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/egress"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// intercept surrounds every call that passes the gate.
func (s *Server) intercept(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		// The work budget bounds a check, for less than a timer costs.
		if spec.StreamType == connect.StreamTypeUnary && spec.Procedure != forebearv1connect.MonitorServiceCheckProcedure {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, s.limits.Timeout)
			defer cancel()
		}
		info, _ := connect.CallInfoForServerContext(ctx)
		return s.run(ctx, spec.Procedure, info.RequestHeader(), func(ctx context.Context) error { return next(ctx, spec, stream) })
	}
}

func (s *Server) run(ctx context.Context, procedure string, header headers, handle func(context.Context) error) (err error) {
	ctx, call := s.telemetry.begin(ctx, procedure, header)
	defer func() {
		if cause := recover(); cause != nil {
			// The value of a panic may quote a message, so only its type is logged.
			err = fmt.Errorf("a panic of type %T in %s", cause, debug.Stack())
		}
		if err != nil {
			err = s.translate(procedure, err)
		}
		s.telemetry.end(ctx, call, err)
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	return handle(ctx)
}

// codes has the code of each kind of error whose text is fit for the caller.
var codes = []struct {
	kind error
	code connect.Code
}{
	{monitor.ErrInvalid, connect.CodeInvalidArgument},
	{monitor.ErrNotFound, connect.CodeNotFound},
	{monitor.ErrConflict, connect.CodeAlreadyExists},
	{monitor.ErrEnded, connect.CodeFailedPrecondition},
	{monitor.ErrSelfApproval, connect.CodePermissionDenied},
	{monitor.ErrClosed, connect.CodeUnavailable},
	{auth.ErrDenied, connect.CodePermissionDenied},
	{datalog.ErrBudget, connect.CodeResourceExhausted},
	{egress.ErrRefused, connect.CodeFailedPrecondition},
	{egress.ErrUnreachable, connect.CodeUnavailable},
	{context.DeadlineExceeded, connect.CodeDeadlineExceeded},
	{context.Canceled, connect.CodeCanceled},
}

// translate gives an error its code. The text of any error that is not the caller's doing may name the
// server's files, so it goes to the log alone.
func (s *Server) translate(procedure string, err error) *connect.Error {
	if coded, ok := errors.AsType[*connect.Error](err); ok {
		return coded
	}
	if _, ok := errors.AsType[*syntax.Error](err); ok {
		coded := connect.NewError(connect.CodeInvalidArgument, err.Error())
		if detail, err := connectproto.NewErrorDetail(wire.EncodeFault(err)); err == nil {
			return coded.WithDetail(detail)
		}
		return coded
	}
	for _, known := range codes {
		if errors.Is(err, known.kind) {
			return bareError(known.code, err)
		}
	}
	s.log.Error("a call failed", "procedure", procedure, "error", err)
	switch {
	case errors.Is(err, monitor.ErrStorage):
		return connect.NewError(connect.CodeUnavailable, monitor.ErrStorage.Error())
	case errors.Is(err, monitor.ErrCorrupt):
		return connect.NewError(connect.CodeDataLoss, monitor.ErrCorrupt.Error())
	default:
		return connect.NewError(connect.CodeInternal, "the server failed; its log says why")
	}
}

// bareError drops the words that the code already says.
func bareError(code connect.Code, err error) *connect.Error {
	text := err.Error()
	for _, kind := range []error{monitor.ErrInvalid, monitor.ErrNotFound, monitor.ErrConflict, auth.ErrDenied} {
		text = strings.TrimPrefix(text, kind.Error()+": ")
	}
	return connect.NewError(code, text)
}
