"""A session: one conversation's graph, and the policy that its calls are checked against."""

import logging
import secrets
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Self

from protobuf import Oneof

from forebear import approval
from forebear import scope as scopes
from forebear._gen.forebear.v1 import graph_pb, monitor_pb
from forebear.approval import ApprovalRequest, Approver
from forebear.call import Call
from forebear.channel import Channel
from forebear.decision import Decision
from forebear.errors import ForebearError
from forebear.message import UNRECORDED, Message, Role
from forebear.policy import Policy, PolicyLike
from forebear.scope import Scope
from forebear.steps import Steps, arun, run
from forebear.values import NotJSONError, arguments_json, object_json, to_json, to_text

logger = logging.getLogger("forebear")

_Action = Oneof[Literal["call"], graph_pb.ToolCall]

Inputs = Iterable[str] | None
Context = Mapping[str, object] | None


class Session(Channel):
    """Use it with `with` or `async with`. Each method that waits has a twin for asyncio, prefixed with `a`.

    Recording never waits: events ride on the next check, and are flushed when the block or the process ends.
    Where `inputs` or `agent` is left out, it is that of the current scope.

    Args:
        policy: Datalog text, a `std/…` name, a path, or a Constitution. It applies beside the server's own.
        config: A mapping, or its JSON, that the policy sees as `config(key, value)`.
        id: The session to resume, or the id for a new one.
        approver: Who settles an `ask`. Without one, an `ask` blocks the call.
        end_on_exit: False keeps the session open after the block, for another turn or another process.
    """

    def __init__(
        self,
        policy: PolicyLike | None = None,
        *,
        config: Context | str = None,
        id: str | None = None,
        approver: Approver | None = None,
        end_on_exit: bool = True,
    ) -> None:
        loaded = None if policy is None else Policy.load(policy)
        super().__init__(id or secrets.token_hex(16), loaded, object_json(config))
        self.approver = approver
        self._end_on_exit = end_on_exit
        self._root = Scope(self)
        self._entries = 0
        self._entries_lock = threading.Lock()

    def __repr__(self) -> str:
        return f"Session(id={self.id!r})"

    def __enter__(self) -> Self:
        run(self._enter())
        return self

    async def __aenter__(self) -> Self:
        await arun(self._enter())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        run(self._exit(error))

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await arun(self._exit(error))

    # Scopes

    @property
    def scope(self) -> Scope:
        """The innermost of this session's scopes around the running code."""
        return scopes.innermost(self) or self._root

    def nested_scope(self) -> Scope | None:
        """The scope of the tool or `inputs` block around the running code. A conversation begun there inherits it."""
        scope = self.scope
        return None if scope is self._root else scope

    def activate(self) -> AbstractContextManager[Scope]:
        """Makes this the current session, as another thread must. It neither opens nor ends it."""
        return scopes.entered(self.scope)

    def inputs(self, inputs: Inputs = None, *, agent: str | None = None) -> AbstractContextManager[Scope]:
        """Opens a scope that starts from these nodes. What it consumes stays inside unless passed to `consume`."""
        return scopes.entered(self._branch(inputs, agent))

    # Recording

    def record(
        self,
        role: Role,
        content: object,
        *,
        inputs: Inputs = None,
        agent: str | None = None,
        tool: str = "",
        args: object = None,
        error: bool = False,
        origin: str = "",
        metadata: object = None,
    ) -> str:
        """Records a message, makes it an input of the current scope, and returns its id."""
        if role not in ("system", "user", "assistant", "tool"):
            raise ValueError(f"the role must be system, user, assistant or tool, not {role!r}")
        if role == "tool" and not (tool or origin):
            raise ValueError("a tool's result needs tool=, the tool's name")
        source = self._branch(inputs, agent)
        message = Message(
            role,
            to_text(content),
            agent=source.agent,
            tool=tool,
            args={} if tool and args is None else args,
            error=error,
            origin=origin,
            metadata=metadata,
        )
        self.scope.advance(self.add(message, source.inputs), source.inputs)
        return message.id

    def recall(self, nodes: Iterable[str]) -> set[str]:
        """Returns those of the nodes that the session holds, whichever process recorded them."""
        return run(self.recall_steps(nodes))

    async def arecall(self, nodes: Iterable[str]) -> set[str]:
        return await arun(self.recall_steps(nodes))

    def identify(self, messages: Sequence[Message]) -> list[str]:
        """Returns the ids of a model request's messages, and records those that were never seen.

        An unseen system or user message is a root. Any other has no known producer, so it is unattributed.
        """
        return run(self.identify_steps(messages))

    async def aidentify(self, messages: Sequence[Message]) -> list[str]:
        return await arun(self.identify_steps(messages))

    def flush(self) -> None:
        """Returns when the engine has stored all that was recorded."""
        run(self.flush_steps())

    async def aflush(self) -> None:
        await arun(self.flush_steps())

    def end(self) -> None:
        """Flushes and closes the session. Its history stays, but it cannot be resumed."""
        run(self._end())

    async def aend(self) -> None:
        await arun(self._end())

    # Checking

    def check(
        self,
        tool: str,
        args: object = None,
        *,
        inputs: Inputs = None,
        agent: str | None = None,
        context: Context = None,
        dry_run: bool = False,
    ) -> Decision:
        """Decides whether a call may run, asking the approver if need be. A dry run grants nothing and asks nobody."""
        return run(self.authorize_steps(tool, args, inputs, agent, context, dry_run=dry_run)).decision

    async def acheck(
        self,
        tool: str,
        args: object = None,
        *,
        inputs: Inputs = None,
        agent: str | None = None,
        context: Context = None,
        dry_run: bool = False,
    ) -> Decision:
        return (await arun(self.authorize_steps(tool, args, inputs, agent, context, dry_run=dry_run))).decision

    def authorize(
        self, tool: str, args: object, *, inputs: Inputs = None, agent: str | None = None, context: Context = None
    ) -> Call:
        """Checks like `check`, and returns the Call through which to record the result."""
        return run(self.authorize_steps(tool, args, inputs, agent, context))

    async def aauthorize(
        self, tool: str, args: object, *, inputs: Inputs = None, agent: str | None = None, context: Context = None
    ) -> Call:
        return await arun(self.authorize_steps(tool, args, inputs, agent, context))

    def query(self, goal: str, *, inputs: Inputs = None, rules: str = "", limit: int = 0) -> list[dict[str, Any]]:
        """Returns the true rows of a Datalog goal, over the ancestry of `inputs` or else the whole session."""
        return run(self._query(goal, inputs, rules, limit))

    async def aquery(
        self, goal: str, *, inputs: Inputs = None, rules: str = "", limit: int = 0
    ) -> list[dict[str, Any]]:
        return await arun(self._query(goal, inputs, rules, limit))

    # The operations behind these pairs of methods, for adapters to compose. Channel has the rest.

    def identify_steps(self, messages: Sequence[Message]) -> Steps[list[str]]:
        yield from self.recall_steps(message.id for message in messages)
        for message in messages:
            if self.has(message.id):
                continue
            if message.role in ("system", "user") or message.origin:
                self.add(message)
            else:
                self.add(message.unattributed(UNRECORDED))
        return [message.id for message in messages]

    def authorize_steps(
        self,
        tool: str,
        args: object,
        inputs: Inputs = None,
        agent: str | None = None,
        context: Context = None,
        *,
        dry_run: bool = False,
        approver: Approver | None = None,
        call_id: str = "",
    ) -> Steps[Call]:
        """With an earlier Call's id, arguments and inputs, the check is a retry and is not charged again."""
        scope = self._branch(inputs, agent)
        call_id, parents = call_id or secrets.token_hex(12), scope.inputs
        try:
            args_json = arguments_json(args)
        except NotJSONError as error:
            refusal = Decision("deny", (f"the arguments cannot be checked: they hold {error}",), error="NotJSONError")
            return Call(call_id, tool, "{}", parents, refusal, scope)
        request = monitor_pb.CheckRequest(
            session=self.id,
            action=_Action("call", graph_pb.ToolCall(id=call_id, tool=tool, args_json=args_json)),
            inputs=self.wire_inputs(scope),
            agent=scope.agent,
            context_json=to_json(context) if context else "",
            dry_run=dry_run,
            request_id=call_id,
        )
        decision = yield from self._check(request)
        if decision.verdict == "ask" and not dry_run:
            asked = ApprovalRequest(self.id, scope.agent, tool, args_json, decision)
            refused = yield from self.approval_steps(asked, approver)
            decision = (yield from self._check(request)) if refused is None else refused
        if not decision.allowed and not dry_run:
            logger.info("%s %r by rules %s", decision.verdict, tool, list(decision.rule_ids))
        return Call(call_id, tool, args_json, parents, decision, scope)

    def approval_steps(self, request: ApprovalRequest, approver: Approver | None = None) -> Steps[Decision | None]:
        """Puts an `ask` to the approver. Returns the final decision, or None if it was approved."""
        approver = approver or self.approver
        if approver is None:
            return request.decision
        refusal = yield from approval.seek((yield from self.open_steps()), approver, request)
        return request.decision.refused(refusal) if refusal else None

    def _branch(self, inputs: Inputs, agent: str | None) -> Scope:
        outer = self.scope
        return Scope(self, outer.inputs if inputs is None else inputs, outer.agent if agent is None else agent)

    def _enter(self) -> Steps[None]:
        yield from self.open_steps()
        with self._entries_lock:
            self._entries += 1
        scopes.push(self.scope)

    def _exit(self, error: BaseException | None) -> Steps[None]:
        scopes.pop(self.scope)
        with self._entries_lock:
            self._entries -= 1
            last = self._entries == 0
        try:
            yield from self._end() if last and self._end_on_exit else self.flush_steps()
        except ForebearError as failure:
            if error is None:
                raise
            error.add_note(f"Forebear could not close session {self.id}: {failure}")


session = Session
