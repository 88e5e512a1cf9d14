"""One call of `Runner.run_async`, and where in it the running code stands."""

from collections.abc import AsyncGenerator, Awaitable, Iterable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn

from forebear.adk.labels import Nodes
from forebear.adk.sources import Sources
from forebear.adk.state import TurnState
from forebear.context import variable
from forebear.errors import ForebearError, UnsupportedError
from forebear.scope import Scope, pop, push

if TYPE_CHECKING:
    from google.adk.agents import BaseAgent, InvocationContext
    from google.adk.models.llm_response import LlmResponse
    from opentelemetry.trace import Span

    from forebear.adk.conversation import Conversation
    from forebear.adk.nodes import NodeRun
    from forebear.adk.prompt import Prompt
    from forebear.adk.step import Step
    from forebear.adk.tools import ToolUse
    from forebear.sessions import Session


@dataclass
class Actor:
    """One run of one agent."""

    agent: BaseAgent
    chosen_by: Nodes
    """The routing decision that it runs because of."""
    instruction_reads: list[str] = field(default_factory=list)
    instructions: list[str] = field(default_factory=list)
    """With `instruction_reads`, what has gone into the request that is being assembled."""
    instruction_nodes: dict[tuple[str, Nodes], str] = field(default_factory=dict)
    """By text and reads, since most requests repeat the last one's instruction."""
    prompt: Prompt | None = None
    response: LlmResponse | None = None
    spans: list[Span] = field(default_factory=list)
    draft: Iterable[str] | None = None
    """What the agent's next message is computed from."""
    draft_is_faked: bool = False
    said: list[str] = field(default_factory=list)


class Turn:
    def __init__(self, session: Session, conversation: Conversation, parent: Turn | None = None) -> None:
        self.session = session
        self.conversation = conversation
        self.labels = conversation.labels
        self.state = TurnState(session, conversation.stored_state, self.refuse)
        self.sources = Sources()
        self.failure: ForebearError | None = None
        self.opening_inputs: Nodes = ()
        """What the message that starts the turn was computed from. Nothing, if a user wrote it."""
        self.opening_author = ""
        self.opening: Nodes | None = None
        self.actors: dict[tuple[str, str | None], Actor] = {}
        self.uses: dict[tuple[str | None, str], ToolUse] = {}
        self.unanswered: dict[tuple[str | None, str], str] = {}
        """By branch and id, the tool of each call that has no response yet."""
        self.event_inputs: dict[str, Nodes] = {}
        """By event id, the inputs of events that no agent's model wrote."""
        self.task_inputs: dict[str, Nodes] = {}
        """By isolation scope, the message that sets a task."""
        self.allowed_transfers: set[tuple[str | None, str]] = set()
        self.faked: set[str] = set()
        """Replies that a callback gave for a model, and results that failed, were faked or answer such a reply."""
        self._parent = parent

    def actor(self, invocation: InvocationContext) -> Actor:
        name = invocation.agent.name if invocation.agent else ""
        return self.actors.get((name, invocation.branch)) or self.refuse(f"agent {name!r} was started unobserved")

    def refuse(self, path: str) -> NoReturn:
        raise self.stop(UnsupportedError(path))

    def stop(self, error: ForebearError) -> ForebearError:
        """Ends the turn for good. Tools, callbacks and ADK all catch exceptions, so raising one is not enough."""
        self.failure = self.failure or error
        if self._parent:
            self._parent.stop(error)
        return error

    def require_running(self) -> None:
        if self.failure:
            raise self.failure

    async def engine[T](self, request: Awaitable[T]) -> T:
        try:
            return await request
        except ForebearError as error:
            self.stop(error)
            raise


@dataclass(slots=True)
class Frame:
    turn: Turn
    node: NodeRun | None = None
    step: Step | None = None


frame: ContextVar[Frame | None] = variable("forebear_adk_frame", default=None)


class standing:
    def __init__(self, at: Frame | None, scope: Scope) -> None:
        self._at = at
        self._scope = scope

    def __enter__(self) -> None:
        self._token = frame.set(self._at)
        push(self._scope)

    def __exit__(self, *error: object) -> None:
        pop(self._scope)
        frame.reset(self._token)


async def drive[T](items: AsyncGenerator[T], context: AbstractContextManager[None]) -> AsyncGenerator[T]:
    """Runs a generator inside a context that its consumer stays outside of. It enters it anew for each item."""
    try:
        while True:
            with context:
                try:
                    item = await anext(items)
                except StopAsyncIteration:
                    return
            yield item
    finally:
        with context:
            await items.aclose()
