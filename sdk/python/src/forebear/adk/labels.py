"""Which nodes a part of a message stands for.

A request's contents carry no event ids, and equal texts can have different producers. So each recorded part is given a
label, which follows it through the copies that ADK and callbacks make. The label is an extra name in pydantic's set of
assigned fields: that is copied with a part, but never compared, serialized or sent to a model.

A label alone proves nothing, since a part can be edited in place. It holds only while the part says what it said.
"""

import itertools
import secrets
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import contains
from typing import Any, NamedTuple

from google.genai import types

from forebear.adk.content import ATTACHMENTS, parts_of
from forebear.adk.copies import detach
from forebear.adk.fingerprint import Fingerprint, fingerprint
from forebear.journal import History

Nodes = tuple[str, ...]

# Sorts after every field's name, so max() finds the label.
_MARK = "~"


class _Mark(NamedTuple):
    """A place in a _Prefix: how much of each column comes before it."""

    contents: int
    parts: int
    payloads: dict[str, int]


_START = _Mark(0, 0, {})


@dataclass(slots=True)
class _Prefix:
    """The start of the last request that was resolved, by column, so that the next is compared with it in bulk."""

    contents: int = 0
    labels: list[str] = field(default_factory=list)
    assigned: list[int] = field(default_factory=list)
    """How many fields of each part were assigned."""
    attachments: set[str] = field(default_factory=set)
    """The kinds that are among the assigned fields. Assigning any other would show in `assigned`."""
    payloads: dict[str, list[Any]] = field(default_factory=dict)
    nodes: History = field(default_factory=History)
    this_turn: _Mark = _START

    def matches(self, contents: list[types.Content], *, payloads: bool, since: _Mark = _START) -> bool:
        parts = [part for content in contents[since.contents : self.contents] for part in content.parts or ()]
        assigned = [part.__pydantic_fields_set__ for part in parts]
        if len(contents) < self.contents or list(map(len, assigned)) != self.assigned[since.parts :]:
            return False
        if not all(map(contains, assigned, self.labels[since.parts :], strict=True)):
            return False
        return not payloads or _payloads(parts, self.attachments) == {
            name: column[since.payloads.get(name, 0) :] for name, column in self.payloads.items()
        }

    def begin_turn(self, contents: list[types.Content]) -> None:
        """Given the contents that it was just extended to, of which the last may be the turn's own."""
        parts = [part for content in contents[-1:] for part in content.parts or ()]
        last = _payloads(parts, self.attachments)
        earlier = {name: len(column) - len(last[name]) for name, column in self.payloads.items()}
        self.this_turn = _Mark(max(self.contents - 1, 0), len(self.labels) - len(parts), earlier)

    def extend(self, contents: list[types.Content], nodes: list[str]) -> None:
        parts = [part for content in contents for part in content.parts or ()]
        self.contents += len(contents)
        self.labels += map(label_of, parts)
        assigned = [part.__pydantic_fields_set__ for part in parts]
        self.assigned += map(len, assigned)
        self.attachments.update(*map(ATTACHMENTS.intersection, assigned))
        for name, column in _payloads(parts, self.attachments).items():
            self.payloads.setdefault(name, []).extend(detach(column))
        self.nodes.extend(nodes)


def _payloads(parts: list[types.Part], attachments: set[str]) -> dict[str, list[Any]]:
    """What a model reads of these parts. It makes no object for each, which would set off the garbage collector."""
    calls = [call for part in parts if (call := part.function_call)]
    responses = [response for part in parts if (response := part.function_response)]
    return {
        "text": [part.text for part in parts],
        "call name": [call.name for call in calls],
        "call args": [call.args for call in calls],
        "response name": [response.name for response in responses],
        "response": [response.response for response in responses],
        "response parts": [response.parts for response in responses],
        **{kind: [vars(found) for part in parts if (found := getattr(part, kind))] for kind in attachments},
    }


def _fresh_labels() -> Iterator[str]:
    """Made in batches, so that they lie together in memory: ADK touches each whenever it copies the history."""
    start = _MARK + secrets.token_hex(4)
    serial = itertools.count()
    for size in itertools.chain([32, 256], itertools.repeat(2048)):
        yield from [f"{start}{number:x}" for number in itertools.islice(serial, size)]


class Labels:
    """The labels of one conversation."""

    def __init__(self) -> None:
        self._unused = _fresh_labels()
        # By label, then by fingerprint: a callback that edits a stored part in place gives its label a second meaning.
        self._meanings: dict[str, dict[Fingerprint, Nodes]] = {}
        self._requests: dict[Hashable, _Prefix] = {}
        self._verified: set[Hashable] = set()
        self._asked_this_turn: set[Hashable] = set()

    def begin_turn(self) -> None:
        self._asked_this_turn.clear()
        self.suspect_edits()

    def suspect_edits(self) -> None:
        """Has the next request of each series compared in full, because stored messages may have changed."""
        self._verified.clear()

    def new(self, said: Fingerprint, nodes: Nodes) -> str:
        """Makes a label that means `nodes` on a part that says this."""
        label = next(self._unused)
        self._meanings[label] = {said: nodes}
        return label

    def labelled(self, part: types.Part, nodes: Nodes) -> types.Part:
        return with_label(part, self.new(fingerprint(part), nodes))

    def labelled_content(self, content: types.Content, nodes: Nodes) -> types.Content:
        return content.model_copy(update={"parts": [self.labelled(part, nodes) for part in parts_of(content)]})

    def knows(self, part: types.Part) -> bool:
        return label_of(part) in self._meanings

    def nodes(self, part: types.Part) -> Nodes | None:
        """None for a part that has no label or has been edited."""
        meanings = self._meanings.get(label_of(part))
        if not meanings:
            return None
        said = fingerprint(part)
        if (nodes := meanings.get(said)) is not None:
            return nodes
        stored = next(iter(meanings))
        return meanings[stored] if stored.in_key_order() == said.in_key_order() else None

    def accept_edit(self, part: types.Part, nodes: Nodes) -> None:
        self._meanings[label_of(part)][fingerprint(part)] = nodes
        self.suspect_edits()

    def resolve(
        self,
        contents: list[types.Content],
        series: Hashable,
        explain: Callable[[types.Part], Nodes],
        *,
        exposed: bool,
        repeated: int = 0,
    ) -> tuple[History, list[str]]:
        """Returns the nodes of these contents, as a start and the rest. `explain` answers where a label does not.

        Requests of one `series` mostly extend each other. What an earlier one said is compared again only if this one
        was `exposed` to the application's code, or edits are suspected. Otherwise its labels are, unless this one is
        known to have `repeated` that many of the last one's contents. This turn's own messages are always compared in
        full, since the application was handed their events.
        """
        prefix = self._requests.get(series)
        suspect = exposed or series not in self._verified
        if (
            prefix is None
            or ((suspect or repeated < prefix.contents) and not prefix.matches(contents, payloads=suspect))
            or not (suspect or prefix.matches(contents, payloads=True, since=prefix.this_turn))
        ):
            prefix = self._requests[series] = _Prefix()
        self._verified.add(series)
        end, unbroken = prefix.contents, list[str]()
        for content in contents[end:]:
            nodes = [self.nodes(part) for part in parts_of(content)]
            if None in nodes:
                break
            end += 1
            unbroken += union(filter(None, nodes))
        prefix.extend(contents[prefix.contents : end], unbroken)
        if series not in self._asked_this_turn:
            self._asked_this_turn.add(series)
            prefix.begin_turn(contents[:end])
        rest: list[str] = []
        for part in (part for content in contents[end:] for part in parts_of(content)):
            found = self.nodes(part)
            rest += explain(part) if found is None else found
        return prefix.nodes, rest


def label_of(part: types.Part) -> str:
    """The part's label, or else an empty string."""
    last = max(part.__pydantic_fields_set__, default="")
    return last if last.startswith(_MARK) else ""


def with_label(part: types.Part, label: str) -> types.Part:
    """Labels a copy, because applications and scripted models use one Part for many messages."""
    part = part.model_copy()
    part.__pydantic_fields_set__.discard(label_of(part))
    part.__pydantic_fields_set__.add(label)
    return part


def label_in_place(parts: list[types.Part], labels: list[str]) -> bool:
    """Labels parts that were just loaded, without the cost of a copy. False if one has some other label."""
    if len(parts) != len(labels):
        return False
    for part, label in zip(parts, labels, strict=True):
        assigned = part.__pydantic_fields_set__
        if label not in assigned:
            if max(assigned, default="").startswith(_MARK):  # As label_of, without a call for each part.
                return False
            assigned.add(label)
    return True


def union(groups: Iterable[Iterable[str]]) -> Nodes:
    return tuple(dict.fromkeys(itertools.chain.from_iterable(groups)))
