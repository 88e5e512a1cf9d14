package wire

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// EncodeCheck leaves out the caller, the roles and the time, which are the server's to stamp.
func EncodeCheck(session string, request monitor.Request) *pb.CheckRequest {
	check := &pb.CheckRequest{
		Session: session, Events: Each(request.Events, EncodeEvent), Inputs: EncodeInputs(request.Shared, request.Inputs),
		Agent: request.Agent, ContextJson: EncodeObject(request.Context), RequestId: request.RequestID, DryRun: request.DryRun,
	}
	if call, http := encodeAction(request); http != nil {
		check.Action = &pb.CheckRequest_Http{Http: http}
	} else {
		check.Action = &pb.CheckRequest_Call{Call: call}
	}
	return check
}

// DecodeCheck reads a request, with or without an action.
func DecodeCheck(check *pb.CheckRequest) (monitor.Request, error) {
	context, err := DecodeObject("the context", check.ContextJson)
	shared, inputs := DecodeInputs(check.Inputs)
	call := check.GetCall()
	return monitor.Request{
		Tool: call.GetTool(), Args: call.GetArgsJson(), CallID: call.GetId(), HTTP: DecodeHTTP(check.GetHttp()),
		Shared: shared, Inputs: inputs, Events: Each(check.Events, DecodeEvent),
		Agent: check.Agent, Context: context, RequestID: check.RequestId, DryRun: check.DryRun,
	}, err
}

// encodeAction gives one of its two results.
func encodeAction(request monitor.Request) (*pb.ToolCall, *pb.HttpRequest) {
	if request.HTTP == nil {
		return &pb.ToolCall{Id: request.CallID, Tool: request.Tool, ArgsJson: request.Args}, nil
	}
	http := &pb.HttpRequest{Method: request.HTTP.Method, Url: request.HTTP.URL, Body: []byte(request.HTTP.Body)}
	for _, name := range slices.Sorted(maps.Keys(request.HTTP.Headers)) {
		http.Headers = append(http.Headers, &pb.HttpHeader{Name: name, Value: request.HTTP.Headers[name]})
	}
	return nil, http
}

// DecodeHTTP joins the values of a repeated header, so that a policy sees them all.
func DecodeHTTP(http *pb.HttpRequest) *monitor.HTTP {
	if http == nil {
		return nil
	}
	values := map[string][]string{}
	for _, header := range http.Headers {
		name := strings.ToLower(header.Name)
		values[name] = append(values[name], header.Value)
	}
	headers := make(map[string]string, len(values))
	for name, list := range values {
		separator := ", "
		if name == "cookie" {
			separator = "; "
		}
		headers[name] = strings.Join(list, separator)
	}
	return &monitor.HTTP{Method: strings.ToUpper(http.Method), URL: http.Url, Headers: headers, Body: string(http.Body)}
}

// EncodeObject is the JSON text of a context or config, or empty if it has no fields.
func EncodeObject(fields map[string]value.Value) string {
	if len(fields) == 0 {
		return ""
	}
	return value.ObjectOf(fields).String()
}

// DecodeObject reads the JSON text of a context or config. Its error calls the text by name.
func DecodeObject(name, text string) (map[string]value.Value, error) {
	if text == "" {
		return nil, nil
	}
	object, err := value.ParseString(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", monitor.ErrInvalid, name, err)
	}
	if object.Kind() != value.KindObject {
		return nil, fmt.Errorf("%w: %s must be a JSON object", monitor.ErrInvalid, name)
	}
	fields := make(map[string]value.Value, len(object.Members()))
	for _, member := range object.Members() {
		fields[member.Key] = member.Value
	}
	return fields, nil
}
