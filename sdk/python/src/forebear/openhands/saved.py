"""What Forebear saves with a conversation, beside the analyzer. It holds no key and no message."""

import json
import threading
from typing import Literal

from openhands.sdk.conversation import ConversationState
from openhands.sdk.conversation.persistence_const import BASE_STATE
from openhands.sdk.io import FileStore
from pydantic import BaseModel

_KEY = "forebear"
_lock = threading.RLock()


class SubAgent(BaseModel):
    """Where to find the events of a sub-agent, as they stood when it answered."""

    agent: str
    folder: str
    last_event: str


class Saved(BaseModel):
    version: Literal[1] = 1
    session: str = ""
    consumed: dict[str, list[SubAgent | Literal["other"]]] = {}
    """By action id, what a tool read beyond its own call. The event log does not show it."""
    nudges: set[str] = set()
    """The events that OpenHands wrote in the user's name, which the log does not tell from the user's own."""
    granted_in: tuple[str, str] = ("", "")
    """The id and time of creation of the session that last allowed a call."""
    source: str = ""
    """For a fork, the name of the first conversation's folder."""


def read(state: ConversationState) -> Saved:
    return Saved.model_validate(state.agent_state.get(_KEY, {}))


def read_stored(store: FileStore) -> Saved:
    return Saved.model_validate(json.loads(store.read(BASE_STATE)).get("agent_state", {}).get(_KEY, {}))


def update(state: ConversationState, **changes: object) -> None:
    """Sets fields of Saved, given as JSON values."""
    with _lock:
        # OpenHands saves only on assignment.
        state.agent_state = {**state.agent_state, _KEY: {"version": 1, **state.agent_state.get(_KEY, {}), **changes}}


def set_consumed(state: ConversationState, action: str, sources: list[SubAgent | Literal["other"]]) -> None:
    entry = [source if isinstance(source, str) else source.model_dump() for source in sources]
    with _lock:
        update(state, consumed={**state.agent_state.get(_KEY, {}).get("consumed", {}), action: entry})


def add_nudge(state: ConversationState, event: str) -> None:
    with _lock:
        update(state, nudges=[*state.agent_state.get(_KEY, {}).get("nudges", ()), event])
