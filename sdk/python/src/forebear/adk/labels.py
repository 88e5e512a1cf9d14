"""Which nodes a part of a message stands for.

A request's contents carry no event ids, and equal texts can have different producers. So each recorded part is given a
label, which follows it through the copies that ADK and callbacks make. The label is an extra name in pydantic's set of
assigned fields: that is copied with a part, but never compared, serialized or sent to a model.

A label alone proves nothing, since a part can be edited in place. It holds only while the part says what it said.
"""

import itertools
import secrets
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter, contains, eq, itemgetter
from typing import Any

from google.genai import types

from forebear.adk.content import ATTACHMENTS, detach, fingerprint, parts_of

Nodes = tuple[str, ...]

# Sorts after every field's name, so max() finds the label.
_MARK = "~"

# For each kind of payload, what a model reads of it.
_READERS: dict[str, Callable[[Any], object]] = {
    "text": str,
    "function_call": attrgetter("name", "args"),
    "function_response": attrgetter("name", "response", "parts"),
    **dict.fromkeys(ATTACHMENTS, vars),
}

_parts = attrgetter("parts")
_assigned = attrgetter("__pydantic_fields_set__")


@dataclass(slots=True)
class _Prefix:
    """The start of the last request that was resolved, by column, so that the next is compared with it at C speed."""

    labels: list[str] = field(default_factory=list)
    assigned: list[set[str]] = field(default_factory=list)
    payloads: dict[str, list[object]] = field(default_factory=dict)
    nodes: list[str] = field(default_factory=list)

    def labels_match(self, parts: list[types.Part]) -> bool:
        return len(parts) >= len(self.labels) and all(map(contains, map(_assigned, parts), self.labels))

    def payloads_match(self, parts: list[types.Part]) -> bool:
        fields = list(map(vars, parts[: len(self.assigned)]))
        return all(map(eq, map(_assigned, parts), self.assigned)) and all(
            list(map(_READERS[kind], filter(None, map(itemgetter(kind), fields)))) == column
            for kind, column in self.payloads.items()
        )

    def extend(self, part: types.Part, nodes: Nodes) -> None:
        self.labels.append(label_of(part))
        self.assigned.append(set(part.model_fields_set))
        for kind, read in _READERS.items():
            if payload := getattr(part, kind):
                self.payloads.setdefault(kind, []).append(detach(read(payload)))
        self.nodes += nodes


class Labels:
    """The labels of one conversation."""

    def __init__(self) -> None:
        self._prefix = _MARK + secrets.token_hex(4)
        self._serial = itertools.count()
        # By label, then by fingerprint: a callback that edits a stored part in place gives its label a second meaning.
        self._meanings: dict[str, dict[str, Nodes]] = {}
        self._requests: dict[Hashable, _Prefix] = {}
        self._verified: set[Hashable] = set()

    def suspect_edits(self) -> None:
        """Has the next request of each series compared in full, because stored messages may have changed."""
        self._verified.clear()

    def new(self, part: types.Part, nodes: Nodes) -> str:
        """Makes a label that means `nodes` on a part that says what this one does."""
        label = f"{self._prefix}{next(self._serial):x}"
        self._meanings[label] = {fingerprint(part): nodes}
        return label

    def labelled(self, part: types.Part, nodes: Nodes) -> types.Part:
        return with_label(part, self.new(part, nodes))

    def labelled_content(self, content: types.Content, nodes: Nodes) -> types.Content:
        return content.model_copy(update={"parts": [self.labelled(part, nodes) for part in parts_of(content)]})

    def knows(self, part: types.Part) -> bool:
        return label_of(part) in self._meanings

    def nodes(self, part: types.Part) -> Nodes | None:
        """None for a part that has no label or has been edited."""
        meanings = self._meanings.get(label_of(part))
        return meanings.get(fingerprint(part)) if meanings else None

    def accept_edit(self, part: types.Part, nodes: Nodes) -> None:
        self._meanings[label_of(part)][fingerprint(part)] = nodes
        self.suspect_edits()

    def resolve(
        self, contents: Sequence[types.Content], series: Hashable, explain: Callable[[types.Part], Nodes], exposed: bool
    ) -> list[str]:
        """Returns the nodes of all these contents. `explain` answers for a part that its label does not.

        Requests of one `series` mostly extend each other. What an earlier one held is compared again only if this one
        was `exposed` to the application's code, or edits are suspected.
        """
        parts = list(itertools.chain.from_iterable(filter(None, map(_parts, contents))))
        prefix = self._requests.get(series)
        trusted = series in self._verified and not exposed
        if prefix is None or not prefix.labels_match(parts) or not (trusted or prefix.payloads_match(parts)):
            prefix = self._requests[series] = _Prefix()
        self._verified.add(series)
        rest: list[str] = []
        unbroken = True
        for part in parts[len(prefix.assigned) :]:
            nodes = self.nodes(part)
            if nodes is None:
                unbroken, nodes = False, explain(part)
            if unbroken:
                prefix.extend(part, nodes)
            else:
                rest += nodes
        return prefix.nodes + rest


def label_of(part: types.Part) -> str:
    """The part's label, or else a string that is no label."""
    return max(part.model_fields_set, default="")


def with_label(part: types.Part, label: str) -> types.Part:
    """Labels a copy, because applications and scripted models use one Part for many messages."""
    part = part.model_copy()
    part.model_fields_set.difference_update([name for name in part.model_fields_set if name.startswith(_MARK)])
    part.model_fields_set.add(label)
    return part


def label_in_place(parts: list[types.Part], labels: list[str]) -> bool:
    """Labels parts that were just loaded, without the cost of a copy. False if one has some other label."""
    if len(parts) != len(labels):
        return False
    for part, label in zip(parts, labels, strict=True):
        assigned = _assigned(part)
        if label not in assigned:
            if max(assigned, default="").startswith(_MARK):
                return False
            assigned.add(label)
    return True


def union(groups: Iterable[Iterable[str]]) -> Nodes:
    return tuple(dict.fromkeys(itertools.chain.from_iterable(groups)))
