"""A session: one conversation's graph, and the policy that its calls are checked against."""

from __future__ import annotations

import atexit
import json
import logging
import secrets
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import Any, Literal, Self

from protobuf import Oneof

from forebear import approval, settings
from forebear import client as rpc
from forebear import scope as scopes
from forebear._gen.forebear.v1 import graph_pb, monitor_pb
from forebear.approval import ApprovalRequest, Approver
from forebear.call import Call
from forebear.decision import Decision
from forebear.errors import EngineError, ForebearError
from forebear.journal import Journal
from forebear.message import UNRECORDED, Message, Role
from forebear.policy import Policy, PolicyLike
from forebear.scope import Scope, node_ids
from forebear.steps import Steps, arun, run
from forebear.values import NotJSONError, arguments_json, to_json, to_text

logger = logging.getLogger("forebear")

_RECALL_BATCH = 1000

_Action = Oneof[Literal["call"], graph_pb.ToolCall]

Inputs = Iterable[str] | None
Context = Mapping[str, object] | None


class Session:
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
        self.id = id or secrets.token_hex(16)
        self.approver = approver
        self.policy = None if policy is None else Policy.load(policy)
        self.config_json = config if isinstance(config, str) else to_json(config) if config else ""
        self._end_on_exit = end_on_exit
        self._settings = settings.current()
        self._journal = Journal()
        self._root = Scope(self)
        self._client: rpc.Client | None = None  # Set once the session is opened.
        self._entries = 0
        self._entries_lock = threading.Lock()

    def __repr__(self) -> str:
        return f"Session(id={self.id!r})"

    def uses_current_settings(self) -> bool:
        return self._settings is settings.current()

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

    def add(self, message: Message, inputs: Iterable[str] = ()) -> str:
        """Records a message with exactly these inputs, unless it is already known. It changes no scope."""
        self._journal.add(message, inputs)
        _unflushed.add(self)
        return message.id

    def has(self, node: str) -> bool:
        """Whether this process has added or recalled the node."""
        return node in self._journal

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

    # The operations behind each pair of methods, for adapters to compose. See forebear.steps.

    def open_steps(self) -> Steps[rpc.Client]:
        if self._client is not None:
            return self._client
        client = yield from self._settings.client()
        policy = None if self.policy is None else self.policy.to_wire()
        request = monitor_pb.OpenSessionRequest(session=self.id, policy=policy, config_json=self.config_json)
        yield from client.call(rpc.OPEN_SESSION, request)
        self._client = client
        return client

    def flush_steps(self) -> Steps[None]:
        _unflushed.discard(self)
        try:
            yield from self._record(self._journal.batches())
        except BaseException:
            _unflushed.add(self)
            raise

    def end_turn_steps(self, first: Steps[None] | None = None) -> Steps[None]:
        """Flushes, without failing a turn that is over. The events stay queued, and no call runs without them."""
        try:
            yield from first or ()
            yield from self.flush_steps()
        except ForebearError as error:
            logger.warning("the last events of session %s are not stored yet: %s", self.id, error)

    def recall_steps(self, nodes: Iterable[str]) -> Steps[set[str]]:
        wanted = node_ids(nodes)
        unknown = [node for node in wanted if node not in self._journal]
        for start in range(0, len(unknown), _RECALL_BATCH):
            client = yield from self.open_steps()
            request = monitor_pb.GetNodesRequest(
                session=self.id, ids=unknown[start : start + _RECALL_BATCH], ids_only=True
            )
            reply = yield from client.call(rpc.GET_NODES, request)
            self._journal.found(node.event.id for node in reply.nodes if node.event)
        return {node for node in wanted if node in self._journal}

    def identify_steps(self, messages: Sequence[Message]) -> Steps[list[str]]:
        yield from self.recall_steps(message.id for message in messages)
        for message in messages:
            if message.id in self._journal:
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
    ) -> Steps[Call]:
        scope = self._branch(inputs, agent)
        call_id, parents = secrets.token_hex(12), scope.inputs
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

    def wire_inputs(self, scope: Scope) -> graph_pb.Inputs:
        return self._journal.compress(scope.inputs, scope.agent)

    def _branch(self, inputs: Inputs, agent: str | None) -> Scope:
        outer = self.scope
        return Scope(self, outer.inputs if inputs is None else inputs, outer.agent if agent is None else agent)

    def _check(self, request: monitor_pb.CheckRequest) -> Steps[Decision]:
        client = yield from self.open_steps()
        *earlier, last = self._journal.batches()
        yield from self._record(earlier)
        request.events = last
        request.request_id = secrets.token_hex(16)
        reply = yield from client.call(rpc.CHECK, request)
        self._journal.acknowledge(last)
        return Decision.from_wire(reply.decision)

    def _record(self, batches: list[list[graph_pb.Event]]) -> Steps[None]:
        for events in filter(None, batches):
            client = yield from self.open_steps()
            yield from client.call(rpc.RECORD, monitor_pb.RecordRequest(session=self.id, events=events))
            self._journal.acknowledge(events)

    def _query(self, goal: str, inputs: Inputs, rules: str, limit: int) -> Steps[list[dict[str, Any]]]:
        client = yield from self.open_steps()
        yield from self.flush_steps()
        standpoint = None if inputs is None else graph_pb.Inputs(ids=list(node_ids(inputs)))
        request = monitor_pb.QueryRequest(session=self.id, goal=goal, inputs=standpoint, rules=rules, limit=limit)
        reply = yield from client.call(rpc.QUERY, request)
        if reply.truncated and not limit:
            raise EngineError(f"the query has more than {len(reply.rows)} rows: pass a limit", "resource_exhausted")
        decoder = json.JSONDecoder(parse_float=Decimal)
        return [
            {name: decoder.decode(text or "null") for name, text in zip(reply.columns, row.values_json, strict=True)}
            for row in reply.rows
            if not row.doubt
        ]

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

    def _end(self) -> Steps[None]:
        yield from self.flush_steps()
        client = yield from self.open_steps()
        yield from client.call(rpc.END_SESSION, monitor_pb.EndSessionRequest(session=self.id))


session = Session

# Sessions that have recorded since their last flush. Holding them here keeps their events until the process ends.
_unflushed: set[Session] = set()


@atexit.register
def _flush_at_exit() -> None:
    for unflushed in list(_unflushed):
        try:
            unflushed.flush()
        except ForebearError as error:
            logger.error("the last events of session %s were not stored: %s", unflushed.id, error)
