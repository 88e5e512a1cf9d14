"""The security analyzer: Forebear's verdicts as OpenHands risks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from openhands.sdk import LocalConversation
from openhands.sdk.event import ActionEvent
from openhands.sdk.security.analyzer import SecurityAnalysis, SecurityAnalyzerBase
from openhands.sdk.security.risk import SecurityRisk
from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field

from forebear.decision import Decision
from forebear.errors import ForebearError
from forebear.openhands import events
from forebear.openhands.binding import NOT_CONNECTED, Binding, binding_of, bindings, current_binding, failure
from forebear.policy import Policy, PolicyLike
from forebear.sessions import Session
from forebear.values import object_json

DEFAULT_POLICY = "std/governance"


def _policy(value: Any) -> object:
    return value if value is None or isinstance(value, dict) else Policy.load(value)


class ForebearSecurityAnalyzer(SecurityAnalyzerBase):
    """Rates an action LOW if the policy allows it, and HIGH on deny, ask or any failure.

    It is saved with the conversation, policy included. It holds no key and no connection.
    """

    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    policy: Annotated[Policy | None, BeforeValidator(_policy)] = Field(
        None, validation_alias=AliasChoices("policy", "constitution")
    )
    """Without one: the policy of the surrounding `forebear.session`, or else `std/governance`."""
    config: Annotated[str, BeforeValidator(object_json)] = ""
    context: dict[str, Any] = Field(default_factory=dict)
    """Facts sent with every check, such as the `env` that a constitution's conditions test."""
    agent_id: str = "agent"
    installed: Literal["own session", "shared session"] | None = None
    """Set on connecting, so that a restored analyzer can be told from a new one."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            policy: PolicyLike | None = None,
            constitution: PolicyLike | None = None,
            config: object = None,
            context: dict[str, Any] = ...,
            agent_id: str = "agent",
        ) -> None: ...

    def evaluate(self, tool_name: str, args: object, conversation: LocalConversation | None = None) -> Decision:
        """Decides as if the model made this call next. It grants nothing and asks nobody.

        An analyzer that was never installed decides with no ancestry. Name the conversation if it has several.
        """
        connected = self._bindings() if conversation is None else [binding_of(conversation)]
        if len(connected) > 1:
            return failure(ForebearError("this analyzer has several conversations, so name one"))
        if connected and connected[0] is not None:
            return connected[0].evaluate_call(tool_name, args)
        return self._evaluate_alone(tool_name, args)

    def evaluate_action(self, action: ActionEvent) -> Decision:
        """Decides an action, with its ancestry. It grants nothing and asks nobody."""
        stepping = current_binding.get()
        connected = [stepping] if stepping is not None and stepping.analyzer is self else self._bindings()
        if len(connected) > 1:
            connected = [binding for binding in connected if binding.recorder.node(action) is not None]
        if connected:
            return connected[0].evaluate(action)
        return self._evaluate_alone(action.tool_name, events.event_arguments(action))

    def analyze_action(self, action: ActionEvent) -> SecurityAnalysis:
        decision = self.evaluate_action(action)
        details: dict[str, object] = {
            "forebear_verdict": decision.verdict,
            "forebear_rule_ids": list(decision.rule_ids),
            "forebear_reason": decision.reason,
        }
        if decision.warnings:
            details["forebear_warnings"] = list(decision.warnings)
        if decision.error:
            details["forebear_error"] = decision.error
        return SecurityAnalysis(risk=SecurityRisk.LOW if decision.allowed else self._refusal_risk(), details=details)

    def security_risk(self, action: ActionEvent) -> SecurityRisk:
        return self.analyze_action(action).risk

    def copies(self, other: object) -> bool:
        return isinstance(other, ForebearSecurityAnalyzer) and self.model_dump() == other.model_dump()

    def _refusal_risk(self) -> SecurityRisk:
        """OpenHands answers a sub-agent's pause by rejecting its whole turn, so there the tool's own check decides."""
        stepping = current_binding.get()
        in_sub_agent = stepping is not None and stepping.parent is not None and stepping.analyzer is self
        return SecurityRisk.MEDIUM if in_sub_agent else SecurityRisk.HIGH

    def _bindings(self) -> list[Binding]:
        return [b for b in list(bindings) if b.analyzer is self and binding_of(b.conversation) is b]

    def _evaluate_alone(self, tool: str, args: object) -> Decision:
        if self.installed:
            return NOT_CONNECTED
        try:
            with Session(self.policy or DEFAULT_POLICY, config=self.config) as scratch:
                return scratch.check(tool, args, agent=self.agent_id, context=self.context, dry_run=True)
        except Exception as error:
            return failure(error)


def find_analyzer(analyzer: object) -> ForebearSecurityAnalyzer | None:
    """Returns Forebear's analyzer, even from inside an ensemble."""

    def within(analyzer: object) -> Iterator[ForebearSecurityAnalyzer]:
        if isinstance(analyzer, ForebearSecurityAnalyzer):
            yield analyzer
        for member in getattr(analyzer, "analyzers", ()):
            yield from within(member)

    found = list(within(analyzer))
    if len(found) > 1:
        raise ForebearError("a conversation takes one Forebear analyzer: import one policy from the other")
    return found[0] if found else None
