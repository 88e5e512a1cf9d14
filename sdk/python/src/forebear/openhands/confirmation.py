"""Settles the actions that wait when OpenHands pauses for confirmation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from openhands.sdk import BaseConversation, LocalConversation
from openhands.sdk.conversation import ConversationState
from openhands.sdk.event import ActionEvent, Event
from openhands.sdk.event.security import SecurityAnalysisEvent
from openhands.sdk.security.risk import SecurityRisk

from forebear.approval import consult
from forebear.decision import Decision
from forebear.errors import ForebearError, UnsupportedError
from forebear.openhands.analyzer import ForebearSecurityAnalyzer
from forebear.openhands.binding import NOT_CONNECTED, binding_of
from forebear.steps import run


@dataclass(frozen=True)
class PendingAction:
    action: ActionEvent
    decision: Decision


def resolve_confirmation(
    conversation: BaseConversation,
    analyzer: ForebearSecurityAnalyzer,
    approve: Callable[[Sequence[PendingAction]], object] | None = None,
    *,
    on_review: Literal["ask", "deny"] = "ask",
) -> bool:
    """Evaluates the pending actions again, and returns whether the next `run()` will execute any of them.

    A denied action is rejected alone. Those that need a person, because the verdict is `ask` or the confirmation
    policy says so, go to `approve` together, and run only if it returns True. With `on_review="deny"`, an `ask` is
    rejected unasked.
    """
    if on_review not in ("ask", "deny"):
        raise ValueError(f'on_review must be "ask" or "deny", not {on_review!r}')
    if not isinstance(conversation, LocalConversation):
        raise UnsupportedError(f"a {type(conversation).__name__} runs its tools out of Forebear's sight")
    state, binding = conversation.state, binding_of(conversation)
    if binding is not None and binding.analyzer is not analyzer:
        raise ForebearError("this is not the conversation's analyzer: pass the one that install() returned")

    branch = state.active_branch()
    actions = ConversationState.get_unmatched_actions(branch)
    risks = _recorded_risks(branch)
    rejected: dict[str, str] = {}
    review: list[PendingAction] = []
    for action in actions:
        decision = NOT_CONNECTED if binding is None else binding.evaluate(action)
        if action.id in state.blocked_actions:
            rejected[action.id] = state.blocked_actions[action.id]
        elif decision.verdict == "deny" or (decision.verdict == "ask" and on_review == "deny"):
            rejected[action.id] = decision.blocked_text(action.tool_name)
        elif not decision.allowed or state.confirmation_policy.should_confirm(risks.get(action.id, SecurityRisk.HIGH)):
            review.append(PendingAction(action, decision))

    refusal = "there is no approver"
    if review and approve is not None:
        refusal = run(consult(lambda: approve(list(review))))
    for item in review:
        if refusal:
            rejected[item.action.id] = item.decision.refused(refusal).blocked_text(item.action.tool_name)
        elif binding is not None:
            binding.approved[item.action.id] = item.decision

    if len(rejected) == len(actions):
        conversation.reject_pending_actions("\n".join(rejected.values()))
        return False
    with state:
        for action_id, reason in rejected.items():
            state.block_action(action_id, reason)
    return True


def _recorded_risks(branch: Sequence[Event]) -> dict[str, SecurityRisk]:
    """Returns the risks for which OpenHands paused. Another analyzer in an ensemble may have raised them."""
    return next((event.risks for event in reversed(branch) if isinstance(event, SecurityAnalysisEvent)), {})
