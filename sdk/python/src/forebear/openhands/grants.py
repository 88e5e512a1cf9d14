"""Keeps a conversation's grants beside its events, for an engine that has lost them.

The event log restores the calls that succeeded on the active branch. A budget is also spent by a call that failed, one
on another branch or in a fork, and one made through `execute_tool`.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

from openhands.sdk.conversation import ConversationState
from pydantic import BaseModel, ValidationError

from forebear.call import Call
from forebear.errors import UnsupportedError
from forebear.message import Message
from forebear.openhands import saved
from forebear.sessions import Session

_FILE = "forebear-grants.jsonl"
_STAND_IN = "(a call that was allowed before the engine lost this session)"


class _Grant(BaseModel):
    version: Literal[1] = 1
    created: str
    """That of the session in which it was made."""
    call: str
    action: str
    tool: str
    args: str


class GrantLog:
    """One for a conversation and its sub-agents. A fork writes to its source's, since they share their budgets."""

    def __init__(self, state: ConversationState, session: Session) -> None:
        self._state = state
        self._session = session
        self._restored = False
        past = saved.read(state)
        self._granted_in = past.granted_in
        self._paths: list[Path] = []
        if state.persistence_dir:
            own = Path(state.persistence_dir).expanduser()
            self._paths = [folder / _FILE for folder in dict.fromkeys([own.parent / (past.source or own.name), own])]

    def add(self, call: Call, action: str = "") -> None:
        """Call it before the tool runs."""
        session = self._session
        if self._granted_in != (session.id, session.created):
            self._granted_in = (session.id, session.created)
            saved.update(self._state, granted_in=list(self._granted_in))
        if path := next((path for path in self._paths if path.parent.is_dir()), None):
            grant = _Grant(created=session.created, call=call.id, action=action, tool=call.tool, args=call.args_json)
            with path.open("ab", buffering=0) as file:
                # The break comes first, so that a line that a crash cut short spoils no other.
                file.write(b"\n" + grant.model_dump_json().encode())

    def restore(self, successes: Callable[[], Iterable[str]]) -> None:
        """Adds each grant that the open session lacks, unless its action is among the restored `successes`.

        `granted` counts a recorded success. Nothing depends on these, so they are evidence for no call.
        """
        if self._restored:
            return
        session, grants, counted = self._session, list(self._read()), set(successes())
        earlier, created = self._granted_in
        if not grants and earlier == session.id and created != session.created:
            raise UnsupportedError(
                f"the engine no longer holds session {session.id}, and the conversation's persistence_dir has no "
                f"{_FILE} to restore its grants from"
            )
        for grant in grants:
            if grant.action in counted:
                counted.remove(grant.action)
            elif grant.created != session.created:
                session.add(Message("tool", _STAND_IN, key=grant.call, tool=grant.tool, args=grant.args))
        self._restored = True

    def _read(self) -> Iterator[_Grant]:
        for path in filter(Path.exists, self._paths):
            for line in path.read_text("utf-8-sig", "replace").split("\n"):
                try:
                    yield _Grant.model_validate_json(line)
                except ValidationError as error:
                    # A line that was cut short is a call that never ran.
                    if not error.errors()[0]["msg"].startswith("Invalid JSON: EOF"):
                        raise UnsupportedError(f"{path} is damaged, or was written by a later release") from None
