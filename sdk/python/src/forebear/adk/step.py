"""One run of the application's own code: a tool's body, a callback, an instruction provider or a Workflow function."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from google.adk.agents import InvocationContext
from google.adk.agents.context import Context

from forebear.adk import spans
from forebear.adk.labels import Nodes
from forebear.adk.state import StagedState
from forebear.adk.turn import Frame, Turn, frame, standing
from forebear.call import Call
from forebear.message import Message
from forebear.scope import Scope
from forebear.sessions import Session

if TYPE_CHECKING:
    from forebear.adk.delegation import Delegation

TRANSFER = "transfer_to_agent"


class DraftScope(Scope):
    """Starts from a reply whose event does not exist yet. That is recorded only if something comes to depend on it."""

    def __init__(self, session: Session, draft: Message, parents: Iterable[str]) -> None:
        super().__init__(session, (draft.id,), draft.agent)
        self._draft = draft
        self._parents = parents

    @property
    def inputs(self) -> Nodes:
        self.session.add(self._draft, self._parents)
        return super().inputs


class Step:
    """What it produces depends on its inputs and on what it reads, and on nothing else."""

    def __init__(
        self, turn: Turn, invocation: InvocationContext, scope: Scope, context: Context | None = None, place: int = 0
    ) -> None:
        self.turn = turn
        self.invocation = invocation
        self.scope = scope
        self.context = context
        """ADK's own context, through which the step's writes take effect. Without one it can only read."""
        self.call: Call | None = None
        self.delegation: Delegation | None = None
        self.saved: list[tuple[str, Message]] = []
        """For each artifact that it saved, the node of the save and the one that will mark it complete."""
        self._given = () if isinstance(scope, DraftScope) else scope.inputs
        self._place = place
        self._open = True

    @property
    def reads(self) -> Nodes:
        inputs = self.scope.inputs
        if inputs[: len(self._given)] == self._given:
            return inputs[len(self._given) :]
        given = set(self._given)
        return tuple(node for node in inputs if node not in given)

    @cached_property
    def state(self) -> StagedState:
        return StagedState(self.invocation.session.state, self.turn.state, self.scope, self.require_open)

    def require_open(self) -> None:
        if not self._open:
            self.turn.refuse("a context was used after the tool or callback that was given it had returned")

    @contextmanager
    def running(self) -> Iterator[None]:
        self.turn.require_running()
        delta = self.context.actions.state_delta if self.context else {}
        before = dict(delta)
        outer = frame.get() or Frame(self.turn)
        try:
            with standing(Frame(outer.turn, outer.node, self), self.scope):
                yield
        finally:
            self._open = False
            if delta.keys() != before.keys() or any(delta[key] is not value for key, value in before.items()):
                delta.clear()
                delta.update(before)
                self.turn.refuse("editing actions.state_delta: assign to the context's state instead")
        self.turn.require_running()

    def commit(self, *result: str) -> None:
        """Hands the step's writes to ADK. They depend on a tool's `result` too."""
        for key, value, inputs in self.state.writes() if "state" in vars(self) else ():
            self.write(key, value, (*inputs, *result))
        for save, completion in self.saved if result else ():
            self.turn.session.add(completion, (save, *result))

    def write(self, key: str, value: object, inputs: Nodes) -> None:
        if self.context is None:
            self.turn.refuse(f"writing state[{key!r}] from outside a tool or an agent, model or tool callback")
        self.context.state[key] = value
        self.turn.state.write(key, value, inputs, self.scope.agent, self.invocation.branch, self._place)

    async def check_transfer(self, *result: str) -> Call | None:
        """Checks a transfer that the code set by hand. A denied one is undone, and returned."""
        target = self.context and self.context.actions.transfer_to_agent
        if not self.context or not target or (self.invocation.branch, target) in self.turn.allowed_transfers:
            return None
        call = await authorize(self.turn, TRANSFER, {"agent_name": target}, (*self.scope.inputs, *result), self.scope)
        if call.allowed:
            self.turn.allowed_transfers.add((self.invocation.branch, target))
            return None
        self.context.actions.transfer_to_agent = None
        return call


async def authorize(turn: Turn, tool: str, args: object, inputs: Nodes, caller: Scope) -> Call:
    turn.require_running()
    call = await turn.engine(turn.session.aauthorize(tool, args, inputs=inputs, agent=caller.agent))
    spans.checked(call)
    turn.require_running()
    return call
