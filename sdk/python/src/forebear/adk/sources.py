"""How much of a request repeats the last, told from the events that ADK made the two from.

It saves reading the label on each part, which in a long conversation takes longer than the check itself.
"""

from asyncio import current_task
from bisect import bisect_left
from collections.abc import Hashable

from google.adk.events import Event
from google.genai import types

from forebear.adk.content import parts_of
from forebear.adk.labels import label_of


class Sources:
    """Those of one turn's requests. ADK copies the content of each event in order, and then may insert others."""

    def __init__(self) -> None:
        self._selected: dict[object, list[Event]] = {}  # By task, since parallel agents assemble requests at once.
        self._last: dict[Hashable, tuple[list[Event], int]] = {}

    def select(self, events: list[Event]) -> None:
        self._selected[current_task()] = events

    def repeated(self, series: Hashable, contents: list[types.Content], *, exposed: bool) -> int:
        """Returns a number of leading contents that are copies of the same events as in the series' last request.

        Nothing is known of a request that was `exposed` to the application's code.
        """
        events = self._selected.pop(current_task(), [])
        earlier, before = self._last.get(series, ([], 0))
        aligned = 0 if exposed else _aligned(events, contents)
        self._last[series] = (events, aligned)
        # Two lists of one length are compared by address first, which reads none of the events that they share.
        earlier += events[len(earlier) :]
        return min(before, aligned) if earlier == events else 0

    def clear(self) -> None:
        """Lets the history be freed as soon as ADK is done with it."""
        self._selected.clear()
        self._last.clear()


def _aligned(events: list[Event], contents: list[types.Content]) -> int:
    """How many contents come before the first that ADK inserted. An insertion shifts all that follow, so it bisects."""

    def is_copy(index: int) -> bool:
        labels = list(map(label_of, parts_of(contents[index])))
        return any(labels) and labels == list(map(label_of, parts_of(events[index].content)))

    count = min(len(events), len(contents))
    return count if count and is_copy(count - 1) else bisect_left(range(count), True, key=lambda i: not is_copy(i))
