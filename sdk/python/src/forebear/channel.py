"""A session's requests to the engine, and the events that wait to travel with them."""

import atexit
import json
import logging
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from forebear import client as rpc
from forebear import settings
from forebear._gen.forebear.v1 import graph_pb, monitor_pb
from forebear.decision import Decision
from forebear.errors import EngineError, ForebearError, TooLargeError
from forebear.journal import Journal
from forebear.message import Message
from forebear.policy import Policy
from forebear.scope import Scope, node_ids
from forebear.steps import Steps, run

logger = logging.getLogger("forebear")

_RECALL_BATCH = 1000

# Four bytes each would still fit under the lowest limit that a server can have.
_SURELY_FITS_CHARACTERS = 200_000


class Channel:
    """The half of a Session that faces the engine. Each operation that waits is written as `forebear.steps`."""

    def __init__(self, id: str, policy: Policy | None, config_json: str) -> None:
        self.id = id
        self.policy = policy
        self.config_json = config_json
        self.created = ""
        """When the engine made the session, once it is open. It differs if the engine lost it and began another."""
        self._settings = settings.current()
        self._journal = Journal()
        self._client: rpc.Client | None = None  # Set once the session is opened.

    def uses_current_settings(self) -> bool:
        return self._settings is settings.current()

    def add(self, message: Message, inputs: Iterable[str] = ()) -> str:
        """Records a message with exactly these inputs, unless it is already known. It changes no scope."""
        self._journal.add(message, inputs)
        _unflushed.add(self)
        return message.id

    def has(self, node: str) -> bool:
        """Whether this process has added or recalled the node."""
        return node in self._journal

    def wire_inputs(self, scope: Scope) -> graph_pb.Inputs:
        return self._journal.compress(scope.inputs, scope.agent)

    def open_steps(self) -> Steps[rpc.Client]:
        if self._client is not None:
            return self._client
        client = yield from self._settings.client()
        policy = None if self.policy is None else self.policy.to_wire()
        request = monitor_pb.OpenSessionRequest(session=self.id, policy=policy, config_json=self.config_json)
        opened = (yield from client.call(rpc.OPEN_SESSION, request)).session
        self.created = f"{opened.created.seconds}.{opened.created.nanos:09}" if opened and opened.created else ""
        self._client = client
        return client

    def offer_steps(self, message: Message, inputs: tuple[str, ...]) -> Steps[bool]:
        """Records a message that nothing has read yet, unless it is too large for the engine. Returns whether it did.

        Once queued, a message cannot be given up, since whatever read it would lose that ancestry. So a large one
        is sent first.
        """
        if len(message.text) > _SURELY_FITS_CHARACTERS:
            try:
                client = yield from self.open_steps()
                yield from self.flush_steps()
                event = message.to_wire(self._journal.compress(inputs, message.agent))
                yield from client.call(rpc.RECORD, monitor_pb.RecordRequest(session=self.id, events=[event]))
                self._journal.found([message.id])
            except TooLargeError:
                return False
            except EngineError:
                pass  # The queue outlasts an outage.
        self.add(message, inputs)
        return True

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

    def _check(self, request: monitor_pb.CheckRequest) -> Steps[Decision]:
        client = yield from self.open_steps()
        *earlier, last = self._journal.batches()
        yield from self._record(earlier)
        request.events = last
        try:
            reply = yield from client.call(rpc.CHECK, request)
        except TooLargeError:
            if not last:
                raise
            yield from self._record([last])
            request.events = []
            reply = yield from client.call(rpc.CHECK, request)
        self._journal.acknowledge(last)
        return Decision.from_wire(reply.decision)

    def _record(self, batches: list[list[graph_pb.Event]]) -> Steps[None]:
        for events in filter(None, batches):
            client = yield from self.open_steps()
            try:
                yield from client.call(rpc.RECORD, monitor_pb.RecordRequest(session=self.id, events=events))
            except TooLargeError as error:
                if len(events) == 1:
                    raise EngineError(_stuck(self.id, events[0], error), error.code) from error
                yield from self._record([[event] for event in events])
            self._journal.acknowledge(events)

    def _query(self, goal: str, inputs: Iterable[str] | None, rules: str, limit: int) -> Steps[list[dict[str, Any]]]:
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

    def _end(self) -> Steps[None]:
        yield from self.flush_steps()
        client = yield from self.open_steps()
        yield from client.call(rpc.END_SESSION, monitor_pb.EndSessionRequest(session=self.id))


def _stuck(session: str, event: graph_pb.Event, error: TooLargeError) -> str:
    what = f"a result of {event.tool!r}" if event.tool else f"a message with the role {event.role!r}"
    return (
        f"session {session} can run no more calls: {what} is too large to store, and no check is sound without it. "
        f"Start a new session, or restart the server with a higher --request-mib ({error})"
    )


# Sessions that have recorded since their last flush. Holding them here keeps their events until the process ends.
_unflushed: set[Channel] = set()


@atexit.register
def _flush_at_exit() -> None:
    for unflushed in list(_unflushed):
        try:
            run(unflushed.flush_steps())
        except ForebearError as error:
            logger.error("the last events of session %s were not stored: %s", unflushed.id, error)
