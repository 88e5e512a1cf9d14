package sasy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	native "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	pb "github.com/forebear-dev/forebear/rpc/sasy/sasypb"
	"github.com/forebear-dev/forebear/rpc/sasy/sasypb/sasypbconnect"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/stdlib/sasy"
)

func newRequest(inputs []string, entity string, metadata []*pb.PolicyMetadataFact) monitor.Request {
	request := monitor.Request{Inputs: append([]string{}, inputs...), Facts: map[string][][]value.Value{}} // No inputs are none, not the newest.
	if entity != "" {
		request.Facts[sasy.Entity] = [][]value.Value{{value.String(entity)}}
	}
	for _, fact := range metadata {
		request.Facts[sasy.ActionMetadata] = append(request.Facts[sasy.ActionMetadata], append([]value.Value{value.Int(0)}, factRow(fact)...))
	}
	return request
}

// CheckToolCall decides a call. One that needs a person is not authorized until it has been approved.
func (s *Service) CheckToolCall(ctx context.Context, check *pb.ToolCallRequest) (*pb.ToolCallResponse, error) {
	if check.FnName == "" {
		return nil, invalid("the request names no tool")
	}
	session, err := s.governed(ctx, check.SessionId)
	if err != nil {
		return nil, err
	}
	request := newRequest(check.InputNodeIds, check.Entity, check.Metadata)
	request.Tool, request.Args = check.FnName, check.Args
	decision, err := s.core.Decide(ctx, session, request)
	if err != nil {
		return nil, err
	}
	if decision.Allowed() {
		return &pb.ToolCallResponse{Authorized: true}, nil
	}
	return &pb.ToolCallResponse{DenialTrace: trace("the tool call "+check.FnName, decision)}, nil
}

func trace(action string, decision monitor.Decision) *pb.DenialTrace {
	denial := &pb.DenialTrace{ActionDescription: action}
	for _, reason := range decision.Reasons {
		encoded := &pb.DenialReason{ReasonType: pb.DenialReason_DENYLISTED, Details: reason.Text}
		if reason.File != "" {
			encoded.SourceLocation = new(fmt.Sprintf("%s:%d", reason.File, reason.Line))
		}
		if decision.Verdict == monitor.Ask {
			encoded.ReasonType = pb.DenialReason_ASK
		} else if reason.File == "" {
			encoded.ReasonType = pb.DenialReason_NOT_ALLOWLISTED
		}
		denial.Reasons = append(denial.Reasons, encoded)
	}
	for _, suggestion := range decision.Suggestions {
		if !slices.Contains(denial.SuggestedFixes, suggestion.Text) {
			denial.SuggestedFixes = append(denial.SuggestedFixes, suggestion.Text)
		}
	}
	return denial
}

// ProxyHTTP checks an HTTP request and sends it. A denial is the status 403, with the reasons as its body.
func (s *Service) ProxyHTTP(ctx context.Context, stream sasypbconnect.RMProxyProxyHTTPServerStream) error {
	proxied, err := stream.Receive()
	if errors.Is(err, io.EOF) {
		return invalid("there is no HTTP request to send")
	} else if err != nil {
		return err
	}
	if _, err := stream.Receive(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, invalid("a request in several messages is not supported; send its body whole"))
	}
	session, err := s.governed(ctx, proxied.SessionId)
	if err != nil {
		return err
	}
	request := newRequest(proxied.InputNodeIds, proxied.Entity, nil)
	request.HTTP = decodeHTTP(proxied.Request)
	reply, err := s.core.Forward(ctx, session, request, false, func(decision monitor.Decision) error {
		if decision.Allowed() {
			return nil
		}
		return stream.Send(forbidden(trace("", decision)))
	})
	if reply == nil {
		return err
	}
	defer reply.Body.Close()
	if err := stream.Send(&pb.ProxyResponse{Status: uint32(reply.Status), Message: encodeHeaders(reply.Header)}); err != nil {
		return err
	}
	_, err = io.Copy(bodyWriter{stream}, reply.Body)
	return err
}

func decodeHTTP(target *pb.ProxyRequest_Target) *monitor.HTTP {
	return wire.DecodeHTTP(&native.HttpRequest{
		Method: cmp.Or(target.GetMethod(), http.MethodGet), Url: target.GetUrl(), Body: target.GetMessage().GetContent(),
		Headers: wire.Each(target.GetMessage().GetHeaders(), func(header *pb.ProxyMessage_Header) *native.HttpHeader {
			return &native.HttpHeader{Name: string(header.Key), Value: string(header.Value)}
		}),
	})
}

func encodeHeaders(headers http.Header) *pb.ProxyMessage {
	message := new(pb.ProxyMessage)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		for _, text := range headers[name] {
			message.Headers = append(message.Headers, &pb.ProxyMessage_Header{Key: []byte(name), Value: []byte(text)})
		}
	}
	return message
}

// forbidden has the layout from which the client reads suggestions.
func forbidden(denial *pb.DenialTrace) *pb.ProxyResponse {
	var reasons []string
	for _, reason := range denial.Reasons {
		reasons = append(reasons, reason.Details)
	}
	message := encodeHeaders(http.Header{"Content-Type": {"text/plain; charset=utf-8"}})
	message.Content = []byte(strings.Join(append([]string{strings.Join(reasons, "\n")}, denial.SuggestedFixes...), "\nSuggestion: "))
	return &pb.ProxyResponse{Status: http.StatusForbidden, Message: message}
}

type bodyWriter struct {
	stream sasypbconnect.RMProxyProxyHTTPServerStream
}

func (w bodyWriter) Write(piece []byte) (int, error) {
	return len(piece), w.stream.Send(&pb.ProxyResponse{Message: &pb.ProxyMessage{Content: piece}})
}
