"""One checked call, from its verdict to its recorded result. The decorator and every adapter go through it."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from forebear.decision import Decision
from forebear.errors import ResultTooLargeError
from forebear.message import Message
from forebear.scope import Scope, entered, node_ids
from forebear.steps import Steps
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

    def offer_result(self, result: object, *, error: bool = False, key: str | None = None) -> Steps[str]:
        """Records a result that nothing has read yet, or raises ResultTooLargeError: the caller must then drop it."""
        message = self.result(result, error=error, key=key)
        if not (yield from self.scope.session.offer_steps(message, self.consumed)):
            raise ResultTooLargeError(
                f"{self.tool} ran, but its result of {len(message.text):,} characters is too large to record "
                "and was withheld"
            )
        return message.id

    def record_blocked(self) -> str:
        """Records the refusal that the model is shown."""
        return self.record_result(self.blocked_text, error=True)

    def record_failure(self, error: BaseException) -> str:
        """Records an exception, whose message can carry an injection like any other output."""
        return self.record_result(f"{type(error).__name__}: {error}", error=True)

    # For a call that plain code made. Its outcome becomes an input of that code's scope.

    def refused(self, caller: Scope) -> None:
        caller.advance(self.record_blocked(), self.inputs)

    @contextmanager
    def raising_to(self, caller: Scope) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            caller.advance(self.record_failure(error), self.inputs)
            raise

    def returned(self, caller: Scope, result: object, *, error: bool) -> Steps[None]:
        with self.raising_to(caller):
            caller.advance((yield from self.offer_result(result, error=error)), self.inputs)
