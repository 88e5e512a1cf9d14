package sasy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/sasy/sasypb"
	"github.com/forebear-dev/forebear/stdlib/sasy"
	"github.com/forebear-dev/forebear/stdlib/sasy/functors"
)

var roles = [...]struct{ native, branch string }{
	pb.Role_SYSTEM: {monitor.RoleSystem, sasy.RoleSystem},
	pb.Role_USER:   {monitor.RoleUser, sasy.RoleUser},
	pb.Role_LLM:    {monitor.RoleAssistant, sasy.RoleAssistant},
	pb.Role_AGENT:  {monitor.RoleAssistant, sasy.RoleAgent},
}

// decodeEvent makes the node of a message, given all of its dependencies by the ids of their nodes.
func decodeEvent(id string, message *pb.Event, edges []*pb.Edge) (event monitor.Event, err error) {
	role := pb.Role_LLM // With no role, a message has the least trusted one.
	if message.Role != nil {
		role = *message.Role
	}
	if role < 0 || int(role) >= len(roles) {
		return event, invalid("the event %.200q has an unknown role", message.GetId())
	}
	event = monitor.Event{ID: id, Role: roles[role].native, Agent: message.GetAgent(), Text: message.GetText(), Inputs: []string{}}
	record := sasy.Record{Role: roles[role].branch, Entity: message.GetEntity(), Metadata: message.Metadata}
	for _, tool := range message.Tools {
		event.Calls = append(event.Calls, monitor.Call{Tool: tool.GetName(), Args: tool.GetArguments()})
	}
	if tool := message.DerivedFrom; tool.GetName() != "" {
		event.Role, event.Tool, event.Args = monitor.RoleTool, tool.GetName(), tool.GetArguments()
	} else {
		event.Origin = originOf(event.Text)
	}
	// In the model's order, one turn's inputs start with the last turn's, and the store shares them.
	byIndex := func(a, b *pb.Edge) int { return cmp.Compare(decodeEdge(a).Index, decodeEdge(b).Index) }
	for _, edge := range slices.SortedStableFunc(slices.Values(edges), byIndex) {
		event.Inputs = append(event.Inputs, edge.Source)
		record.AddEdge(decodeEdge(edge))
	}
	event.Metadata, err = record.Encode()
	return event, err
}

// originOf reads the mark that SASY's adapters put on a value that they cannot attribute, so that a
// native policy sees the node as unattributed too.
func originOf(text string) string {
	const mark = "unattributed external input"
	if !strings.Contains(text, mark) {
		return ""
	}
	for _, prefix := range []string{"", "s:"} {
		if functors.StringField(text, prefix+"provenance") == mark {
			return cmp.Or(functors.StringField(text, prefix+"origin"), "unknown")
		}
	}
	return ""
}

func decodeEdge(edge *pb.Edge) sasy.EdgeRun {
	details := sasy.EdgeRun{Count: 1, Index: -1, Proximal: -1, Entity: edge.GetEntity()}
	if edge.MessageIndex != nil {
		details.Index = int64(*edge.MessageIndex)
	}
	if edge.Proximal != nil {
		details.Proximal = map[bool]int64{true: 1}[*edge.Proximal]
	}
	return details
}

func encodeEvent(node monitor.Node) *pb.Event {
	record := sasy.ReadRecord(node.Metadata)
	role := pb.Role_AGENT
	for number, names := range roles {
		if names.branch == record.AgentRole(node.Role, node.Origin) {
			role = pb.Role(number)
		}
	}
	message := &pb.Event{
		Id: &node.ID, Text: &node.Text, Agent: present(node.Agent), Role: role.Enum(),
		Principal: present(node.Writer), Entity: present(record.Entity), Metadata: record.Metadata,
	}
	for _, call := range node.Calls {
		message.Tools = append(message.Tools, &pb.Tool{Name: &call.Tool, Arguments: &call.Args})
	}
	if node.Succeeded() {
		message.DerivedFrom = &pb.Tool{Name: &node.Tool, Arguments: &node.Args}
	}
	return message
}

// encodeEdges gives a node's dependencies, from the whole list of its inputs.
func encodeEdges(node monitor.Node, inputs []string) []*pb.Edge {
	edges := make([]*pb.Edge, len(inputs))
	for i, input := range inputs {
		edges[i] = &pb.Edge{Source: input, Destination: node.ID, Principal: present(node.Writer)}
	}
	for i, details := range sasy.ReadRecord(node.Metadata).EdgesUpTo(len(inputs)) {
		if edges[i].Entity = present(details.Entity); details.Index >= 0 {
			edges[i].MessageIndex = new(uint32(details.Index))
		}
		if details.Proximal >= 0 {
			edges[i].Proximal = new(details.Proximal == 1)
		}
	}
	return edges
}

// inOrder lists a batch so that each message follows those that it depends on. It is given their
// names, and each one's dependencies.
func inOrder(names []string, edges [][]*pb.Edge) (order []int, places map[string]int, err error) {
	places = make(map[string]int, len(names))
	for i, name := range names {
		if _, repeated := places[name]; repeated || name == "" || strings.HasPrefix(name, versionPrefix) {
			return nil, nil, invalid("each event of a batch needs an id of its own, which does not start with %q", versionPrefix)
		}
		places[name] = i
	}
	waiting, dependents := make([]int, len(names)), make([][]int, len(names))
	for i := range names {
		for _, edge := range edges[i] {
			if edge.Destination != names[i] {
				return nil, nil, invalid("a dependency of %.200q has another destination", names[i])
			}
			if source, inBatch := places[edge.Source]; inBatch {
				waiting[i], dependents[source] = waiting[i]+1, append(dependents[source], i)
			}
		}
		if waiting[i] == 0 {
			order = append(order, i)
		}
	}
	for next := 0; next < len(order); next++ {
		for _, dependent := range dependents[order[next]] {
			if waiting[dependent]--; waiting[dependent] == 0 {
				order = append(order, dependent)
			}
		}
	}
	if len(order) < len(names) {
		return nil, nil, invalid("the dependencies form a cycle")
	}
	return order, places, nil
}
