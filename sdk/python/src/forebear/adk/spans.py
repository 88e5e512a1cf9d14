"""Ids and verdicts on ADK's own OpenTelemetry spans. Never text, arguments or reasons."""

from collections.abc import Iterable, Sequence

from opentelemetry import trace

from forebear.call import Call

# A model's inputs grow with the conversation, and its span must not.
_NEWEST_INPUTS = 32


def checked(call: Call) -> None:
    span = trace.get_current_span()
    if span.is_recording():
        _describe(span, call.scope.session.id, call.inputs)
        span.set_attribute("forebear.verdict", call.decision.verdict)
        span.set_attribute("forebear.decision_id", call.decision.id)
        span.set_attribute("forebear.rule_ids", call.decision.rule_ids)


def answered(node: str, outcome: str) -> None:
    trace.get_current_span().set_attributes({"forebear.node_id": node, "forebear.outcome": outcome})


def asking(session_id: str, inputs: Iterable[str]) -> list[trace.Span]:
    """Describes the current span and returns it, if it is a model's. Which ones ADK makes depends on its release."""
    span = trace.get_current_span()
    if not (span.is_recording() and getattr(span, "name", "").startswith(("call_llm", "generate_content"))):
        return []
    _describe(span, session_id, tuple(inputs))
    return [span]


def generated(spans: list[trace.Span], node: str, outcome: str) -> None:
    for span in spans:
        if span.is_recording():
            span.set_attributes({"forebear.node_id": node, "forebear.outcome": outcome})


def _describe(span: trace.Span, session_id: str, inputs: Sequence[str]) -> None:
    span.set_attribute("forebear.session_id", session_id)
    span.set_attribute("forebear.input_count", len(inputs))
    span.set_attribute("forebear.input_ids", inputs[-_NEWEST_INPUTS:])
