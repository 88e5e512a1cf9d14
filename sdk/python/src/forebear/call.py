"""One checked call, from its verdict to its recorded result. The decorator and every adapter go through it."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from forebear.decision import Decision
from forebear.message import Message
from forebear.scope import Scope, entered, node_ids
from forebear.values import to_text


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    args_json: str
    """The arguments exactly as they were checked, whatever the tool does to its own copy."""
    inputs: tuple[str, ...]
    decision: Decision
    scope: Scope
    """The inputs, and whatever the tool's body has consumed since."""

    @property
    def allowed(self) -> bool:
        return self.decision.allowed

    @property
    def blocked_text(self) -> str:
        return self.decision.blocked_text(self.tool)

    def running(self) -> AbstractContextManager[Scope]:
        """Wraps the tool's body, so that the checks and HTTP requests that it makes have the call's ancestry."""
        return entered(self.scope)

    @property
    def consumed(self) -> tuple[str, ...]:
        """All that the result depends on."""
        return node_ids((*self.inputs, *self.scope.inputs))

    def result(
        self, result: object, *, error: bool = False, key: str | None = None, metadata: object = None
    ) -> Message:
        """Describes what the tool returned. It is evidence only if the call was allowed and did not fail."""
        return Message(
            "tool",
            to_text(result),
            key=key,
            agent=self.scope.agent,
            call=self.id,
            tool=self.tool,
            args=self.args_json,
            error=error or not self.allowed,
            metadata=metadata,
        )

    def record_result(
        self,
        result: object,
        *,
        error: bool = False,
        key: str | None = None,
        metadata: object = None,
        inputs: Iterable[str] = (),
    ) -> str:
        message = self.result(result, error=error, key=key, metadata=metadata)
        return self.scope.session.add(message, (*self.consumed, *node_ids(inputs)))

    def record_blocked(self, *, key: str | None = None, text: str | None = None) -> str:
        """Records the refusal that the model is shown."""
        return self.record_result(self.blocked_text if text is None else text, error=True, key=key)

    def record_failure(self, error: BaseException) -> str:
        """Records an exception, whose message can carry an injection like any other output."""
        return self.record_result(f"{type(error).__name__}: {error}", error=True)
