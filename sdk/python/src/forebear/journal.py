"""A session's outbox: which nodes exist, and which the engine has yet to acknowledge."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from forebear._gen.forebear.v1 import graph_pb
from forebear.errors import ForebearError
from forebear.message import Message

# One request carries at most this much, or else a single event.
_BATCH_CHARACTERS = 1 << 20
_BATCH_EVENTS = 1000

# A shorter list is no larger than a reference to another.
_SHORTEST_PREFIX = 4
_REMEMBERED_LISTS = 256


class History:
    """A list of distinct nodes that only grows. A message that depends on all of it costs only what is new."""

    def __init__(self) -> None:
        self.nodes: list[str] = []
        self.recorded = ("", 0)
        """A node whose parents begin with that many of these."""
        self._members: set[str] = set()

    def extend(self, nodes: Iterable[str]) -> None:
        new = self._others(nodes)
        self.nodes += new
        self._members.update(new)

    def then(self, *rest: str) -> Parents:
        """Returns the nodes so far, followed by these."""
        return Parents(self, len(self.nodes), self._others(rest))

    def _others(self, nodes: Iterable[str]) -> list[str]:
        return [node for node in dict.fromkeys(nodes) if node not in self._members]


@dataclass(frozen=True, slots=True)
class Parents:
    history: History
    count: int
    rest: list[str]

    def __iter__(self) -> Iterator[str]:
        return chain(islice(self.history.nodes, self.count), self.rest)


class Journal:
    """Safe for threads and tasks.

    An event stays here until it is acknowledged, and every request carries what is here. So a check can never
    overtake an event that it depends on, and after a failed record no later check succeeds without it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Each node's parents, or their hash. None for a node that another process recorded.
        self._known: dict[str, Parents | int | None] = {}
        self._unsent: dict[str, graph_pb.Event] = {}
        # The newest long parent list of each conversation, which is told by its agent and its first message.
        self._lists: dict[tuple[str, str], tuple[str, Iterable[str]]] = {}

    def __contains__(self, node: str) -> bool:
        return node in self._known

    def add(self, message: Message, inputs: Iterable[str]) -> None:
        wire, parents = self._compress(inputs, message.agent)
        with self._lock:
            if message.id in self._known:
                known = self._known[message.id]
                if known is not None and known is not parents and _hash(known) != _hash(parents):
                    raise ForebearError("a message with this key and content was already recorded with other inputs")
                return
            self._unsent[message.id] = message.to_wire(wire)
            self._known[message.id] = parents if isinstance(parents, Parents) else hash(parents)
            if wire.prefix_count + len(wire.ids) >= _SHORTEST_PREFIX:
                conversation = (message.agent, next(iter(parents)))
                self._lists.pop(conversation, None)
                self._lists[conversation] = (message.id, parents)
                if len(self._lists) > _REMEMBERED_LISTS:
                    del self._lists[next(iter(self._lists))]
                if isinstance(inputs, Parents):
                    inputs.history.recorded = (message.id, inputs.count)

    def found(self, nodes: Iterable[str]) -> None:
        """Notes nodes that the engine already holds."""
        with self._lock:
            for node in nodes:
                self._known.setdefault(node, None)

    def compress(self, inputs: Iterable[str], agent: str) -> graph_pb.Inputs:
        """Writes a list as "the first k parents of an earlier node, then these"."""
        return self._compress(inputs, agent)[0]

    def _compress(self, inputs: Iterable[str], agent: str) -> tuple[graph_pb.Inputs, Parents | tuple[str, ...]]:
        """Also returns the list without repeats, which would throw off the count of a later prefix."""
        if isinstance(inputs, Parents):
            node, shared = inputs.history.recorded
            if 0 < shared <= inputs.count and node in self._known:
                ids = inputs.history.nodes[shared : inputs.count] + inputs.rest
                return graph_pb.Inputs(prefix_of=node, prefix_count=shared, ids=ids), inputs
        parents = (inputs,) if isinstance(inputs, str) else tuple(inputs)
        if len(set(parents)) < len(parents):
            parents = tuple(dict.fromkeys(parents))
        if len(parents) >= _SHORTEST_PREFIX:
            node, earlier = self._lists.get((agent, parents[0]), ("", ()))
            if (shared := _common_prefix(parents, tuple(earlier))) >= _SHORTEST_PREFIX:
                return graph_pb.Inputs(prefix_of=node, prefix_count=shared, ids=list(parents[shared:])), parents
        return graph_pb.Inputs(ids=list(parents)), parents

    def batches(self) -> list[list[graph_pb.Event]]:
        """Returns the unacknowledged events in order, as one or more requests' worth."""
        with self._lock:
            events = list(self._unsent.values())
        batches: list[list[graph_pb.Event]] = [[]]
        size = 0
        for event in events:
            weight = len(event.text) + len(event.args_json) + len(event.metadata_json)
            for call in event.calls:
                weight += len(call.args_json)
            if batches[-1] and (size + weight > _BATCH_CHARACTERS or len(batches[-1]) == _BATCH_EVENTS):
                batches.append([])
                size = 0
            batches[-1].append(event)
            size += weight
        return batches

    def acknowledge(self, events: Sequence[graph_pb.Event]) -> None:
        with self._lock:
            for event in events:
                self._unsent.pop(event.id, None)


def _hash(parents: Iterable[str] | int) -> int:
    return parents if isinstance(parents, int) else hash(tuple(parents))


def _common_prefix(a: tuple[str, ...], b: tuple[str, ...]) -> int:
    """Bisects, because comparing slices is far quicker than a loop over their items."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if a[low:middle] == b[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low
