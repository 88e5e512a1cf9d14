"""The engine's answer to a check."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from forebear._gen.forebear.v1 import decision_pb

Verdict = Literal["allow", "ask", "deny"]

_VERDICTS: dict[int, Verdict] = {decision_pb.Verdict.ALLOW: "allow", decision_pb.Verdict.ASK: "ask"}


@dataclass(frozen=True, slots=True)
class Decision:
    """A verdict and its reasons. It is true only when the call may run."""

    verdict: Verdict
    reasons: tuple[str, ...] = ()
    rule_ids: tuple[str, ...] = ()
    """The rules behind the reasons and warnings: a constitution rule's id, or `file:line`."""
    warnings: tuple[str, ...] = ()
    suggestions: tuple[str, ...] = ()
    id: int = 0
    """Its number in the session's audit trail. Zero if it was not stored."""
    approval_id: str = ""
    error: str = ""
    """The name of the exception that forced a denial, if one did."""

    @property
    def allowed(self) -> bool:
        return self.verdict == "allow"

    def __bool__(self) -> bool:
        return self.allowed

    @property
    def reason(self) -> str:
        return "; ".join(self.reasons)

    def blocked_text(self, tool: str) -> str:
        """What a model is told in place of the tool's result."""
        outcome = "needs an approval and was not run" if self.verdict == "ask" else "was not run"
        advice = "".join(f"\nSuggestion: {text}" for text in self.suggestions)
        return f"[BLOCKED] {tool} {outcome}: {self.reason}{advice}"

    def refused(self, reason: str) -> Decision:
        """Returns this decision as a denial, with one more reason."""
        return replace(self, verdict="deny", reasons=(*self.reasons, reason))

    @classmethod
    def from_wire(cls, wire: decision_pb.Decision | None) -> Self:
        if wire is None:
            return cls("deny", ("the engine sent no decision",))
        return cls(
            verdict=_VERDICTS.get(wire.verdict, "deny"),
            reasons=tuple([reason.text for reason in wire.reasons]),
            rule_ids=tuple({r.rule_id: None for r in (*wire.reasons, *wire.warnings) if r.rule_id}),
            warnings=tuple([warning.text for warning in wire.warnings]),
            suggestions=tuple([suggestion.text for suggestion in wire.suggestions]),
            id=wire.id,
            approval_id=wire.approval_id,
        )
