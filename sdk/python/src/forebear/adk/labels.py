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
from operator import contains
from typing import Any

from google.genai import types

from forebear.adk.content import ATTACHMENTS, detach, fingerprint, parts_of

Nodes = tuple[str, ...]

# Sorts after every field's name, so max() finds the label.
_MARK = "~"


@dataclass(slots=True)
class _Prefix:
    """The start of the last request that was resolved, by column, so that the next is compared with it in bulk."""

    labels: list[str] = field(default_factory=list)
    assigned: list[set[str]] = field(default_factory=list)
    attachments: set[str] = field(default_factory=set)
    """The kinds that are among the assigned fields. Assigning any other would show in `assigned`."""
    payloads: dict[str, list[Any]] = field(default_factory=dict)
    nodes: list[str] = field(default_factory=list)

    def labels_match(self, parts: list[types.Part]) -> bool:
        assigned = [part.__pydantic_fields_set__ for part in parts]
        return len(parts) >= len(self.labels) and all(map(contains, assigned, self.labels))

    def payloads_match(self, parts: list[types.Part]) -> bool:
        """Implies `labels_match`, as a label is one of the assigned fields."""
        parts = parts[: len(self.assigned)]
        assigned = [part.__pydantic_fields_set__ for part in parts]
        return assigned == self.assigned and _payloads(parts, self.attachments) == self.payloads

    def extend(self, parts: list[types.Part], nodes: list[str]) -> None:
        assigned = [set(part.model_fields_set) for part in parts]
        self.labels += map(label_of, parts)
        self.assigned += assigned
        self.attachments.update(kind for names in assigned for kind in names.intersection(ATTACHMENTS))
        for name, column in _payloads(parts, self.attachments).items():
            self.payloads.setdefault(name, []).extend(detach(column))
        self.nodes += nodes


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
        parts = [part for content in contents for part in content.parts or ()]
        prefix = self._requests.get(series)
        trusted = series in self._verified and not exposed
        if prefix is None or not (prefix.labels_match(parts) if trusted else prefix.payloads_match(parts)):
            prefix = self._requests[series] = _Prefix()
        self._verified.add(series)
        fresh = parts[len(prefix.assigned) :]
        unbroken: list[str] = []
        count = 0
        while count < len(fresh) and (nodes := self.nodes(fresh[count])) is not None:
            unbroken += nodes
            count += 1
        prefix.extend(fresh[:count], unbroken)
        rest: list[str] = []
        for part in fresh[count:]:
            nodes = self.nodes(part)
            rest += explain(part) if nodes is None else nodes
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
        assigned = part.__pydantic_fields_set__
        if label not in assigned:
            if max(assigned, default="").startswith(_MARK):
                return False
            assigned.add(label)
    return True


def union(groups: Iterable[Iterable[str]]) -> Nodes:
    return tuple(dict.fromkeys(itertools.chain.from_iterable(groups)))
