// Package wire translates between the monitor's types and the forebear.v1 messages. An Encode function
// makes a message and a Decode function reads one.
package wire

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// Each converts every element of a list.
func Each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}

// EncodeTime leaves the zero time out.
func EncodeTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// EncodeInputs keeps an empty list, which is nothing, apart from a nil one, which is the default.
func EncodeInputs(shared monitor.Prefix, ids []string) *pb.Inputs {
	if ids == nil && shared == (monitor.Prefix{}) {
		return nil
	}
	return &pb.Inputs{PrefixOf: shared.Node, PrefixCount: uint32(shared.Count), Ids: ids}
}

// DecodeInputs gives a nil list only for absent inputs.
func DecodeInputs(inputs *pb.Inputs) (monitor.Prefix, []string) {
	if inputs == nil {
		return monitor.Prefix{}, nil
	}
	ids := inputs.Ids
	if ids == nil {
		ids = []string{}
	}
	return monitor.Prefix{Node: inputs.PrefixOf, Count: int(inputs.PrefixCount)}, ids
}

// EncodeEvent leaves out the writer and the time, which are the server's to stamp.
func EncodeEvent(event monitor.Event) *pb.Event {
	return &pb.Event{
		Id: event.ID, Role: event.Role, Agent: event.Agent, Text: event.Text,
		Inputs: EncodeInputs(event.Shared, event.Inputs),
		Calls: Each(event.Calls, func(call monitor.Call) *pb.ToolCall {
			return &pb.ToolCall{Id: call.ID, Tool: call.Tool, ArgsJson: call.Args}
		}),
		Call: event.Call, Tool: event.Tool, ArgsJson: event.Args, Error: event.Error,
		Origin: event.Origin, MetadataJson: event.Metadata,
	}
}

// DecodeEvent reads an event.
func DecodeEvent(event *pb.Event) monitor.Event {
	shared, inputs := DecodeInputs(event.Inputs)
	return monitor.Event{
		ID: event.Id, Role: event.Role, Agent: event.Agent, Text: event.Text, Shared: shared, Inputs: inputs,
		Calls: Each(event.Calls, func(call *pb.ToolCall) monitor.Call {
			return monitor.Call{ID: call.Id, Tool: call.Tool, Args: call.ArgsJson}
		}),
		Call: event.Call, Tool: event.Tool, Args: event.ArgsJson, Error: event.Error,
		Origin: event.Origin, Metadata: event.MetadataJson,
	}
}

// EncodeNode makes a node whose inputs are always present.
func EncodeNode(node monitor.Node) *pb.Node {
	event := EncodeEvent(node.Event)
	if event.Inputs == nil {
		event.Inputs = &pb.Inputs{}
	}
	return &pb.Node{
		Event: event, Sequence: uint64(node.Position), Writer: node.Writer, Recorded: EncodeTime(node.Time),
		ParentCount: uint32(node.InputCount),
	}
}

// EncodeSession describes a session.
func EncodeSession(info monitor.SessionInfo) *pb.Session {
	return &pb.Session{
		Id: info.ID, Owner: info.Opener, Members: info.Members, PolicyHash: info.Policy,
		Created: EncodeTime(info.Created), Updated: EncodeTime(info.Updated), Ended: !info.Ended.IsZero(),
		NodeCount: uint64(info.Nodes), DecisionCount: info.Decisions, DenialCount: info.Denials,
	}
}
