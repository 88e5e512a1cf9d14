package wire

import (
	"strconv"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/stdlib"
	"github.com/forebear-dev/forebear/stdlib/constitution"
)

var verdicts = [...]pb.Verdict{
	monitor.Deny: pb.Verdict_VERDICT_DENY, monitor.Ask: pb.Verdict_VERDICT_ASK, monitor.Allow: pb.Verdict_VERDICT_ALLOW,
}

// EncodeVerdict names a verdict.
func EncodeVerdict(verdict monitor.Verdict) pb.Verdict { return verdicts[verdict] }

// DecodeVerdict denies on a verdict that it does not know.
func DecodeVerdict(verdict pb.Verdict) monitor.Verdict {
	for decoded, encoded := range verdicts {
		if encoded == verdict {
			return monitor.Verdict(decoded)
		}
	}
	return monitor.Deny
}

// EncodeDecision leaves out the shadow policy's outcome and the names of credentials, which have no
// bearing on what the caller may do.
func EncodeDecision(decision monitor.Decision) *pb.Decision {
	return &pb.Decision{
		Id: decision.Seq, Verdict: EncodeVerdict(decision.Verdict), ApprovalId: decision.Approval,
		Reasons:     Each(decision.Reasons, encodeReason),
		Warnings:    Each(decision.Warnings, encodeReason),
		Suggestions: Each(decision.Suggestions, encodeReason),
	}
}

// DecodeDecision reads a decision. An absent one denies.
func DecodeDecision(decision *pb.Decision) monitor.Decision {
	return monitor.Decision{Seq: decision.GetId(), Approval: decision.GetApprovalId(), Outcome: monitor.Outcome{
		Verdict:     DecodeVerdict(decision.GetVerdict()),
		Reasons:     Each(decision.GetReasons(), DecodeReason),
		Warnings:    Each(decision.GetWarnings(), DecodeReason),
		Suggestions: Each(decision.GetSuggestions(), DecodeReason),
	}}
}

func encodeReason(reason monitor.Reason) *pb.Reason {
	encoded := &pb.Reason{Text: reason.Text}
	if reason.File != "" {
		encoded.Position = &pb.Position{File: reason.File, Line: uint32(reason.Line)}
		encoded.RuleId = reason.File + ":" + strconv.Itoa(reason.Line)
	}
	// Any other policy's reason may only look like it has an id, and hold an argument's value there.
	if id, found := constitution.RuleID(reason.Text); found && (stdlib.IsConstitution(reason.File) || stdlib.IsModule(reason.File)) {
		encoded.RuleId = id
	}
	return encoded
}

// DecodeReason reads a reason.
func DecodeReason(reason *pb.Reason) monitor.Reason {
	return monitor.Reason{Text: reason.Text, File: reason.Position.GetFile(), Line: int(reason.Position.GetLine())}
}

// EncodeEntry makes a stored decision.
func EncodeEntry(session string, entry monitor.Entry) *pb.StoredDecision {
	request := entry.Request
	stored := &pb.StoredDecision{
		Decision: EncodeDecision(entry.Decision), Session: session, RequestId: request.RequestID,
		Inputs: EncodeInputs(request.Shared, request.Inputs), Agent: request.Agent, ContextJson: EncodeObject(request.Context),
		Caller: request.Caller, Roles: request.Roles, Time: EncodeTime(request.Time),
		ServerPolicyHash: entry.Policy, SessionPolicyHash: entry.SessionPolicy, ShadowPolicyHash: entry.ShadowPolicy,
		NodeCount: uint64(entry.Nodes), Hash: entry.Hash,
	}
	stored.Call, stored.Http = encodeAction(request)
	if entry.Shadow != nil {
		stored.Shadow = EncodeDecision(monitor.Decision{Outcome: *entry.Shadow})
	}
	return stored
}

var approvalStates = map[monitor.ApprovalState]pb.ApprovalState{
	monitor.Pending:  pb.ApprovalState_APPROVAL_STATE_PENDING,
	monitor.Approved: pb.ApprovalState_APPROVAL_STATE_APPROVED,
	monitor.Rejected: pb.ApprovalState_APPROVAL_STATE_REJECTED,
	monitor.Expired:  pb.ApprovalState_APPROVAL_STATE_EXPIRED,
	monitor.Used:     pb.ApprovalState_APPROVAL_STATE_USED,
}

// EncodeApproval describes an approval.
func EncodeApproval(approval monitor.Approval) *pb.Approval {
	request := approval.Request
	encoded := &pb.Approval{
		Id: approval.ID, Session: approval.Session, State: approvalStates[approval.State],
		Inputs: EncodeInputs(request.Shared, request.Inputs), Agent: request.Agent, Requester: request.Caller,
		Reasons: Each(approval.Reasons, encodeReason), DecisionId: approval.Decision,
		Created: EncodeTime(approval.Created), Expires: EncodeTime(approval.Expires),
		SettledBy: approval.SettledBy, Note: approval.Note,
	}
	encoded.Call, encoded.Http = encodeAction(request)
	return encoded
}
