"""Refuses a thread whose session the engine has lost.

A checkpoint cannot restore a session: it lacks the grants, and all that a summary or a sub-agent's answer stands for.
So each message that a checked agent makes is stamped with its session's id and time of creation.
"""

from collections.abc import Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from forebear.errors import UnsupportedError
from forebear.sessions import Session
from forebear.steps import Steps

# In response_metadata, which is checkpointed but not sent to a model.
_STAMP = "forebear_session"


def stamp(message: BaseMessage, session: Session) -> None:
    message.response_metadata = {**message.response_metadata, _STAMP: {"id": session.id, "created": session.created}}


def verify(messages: Iterable[BaseMessage], session: Session) -> None:
    for found in filter(None, map(_stamp_of, messages)):
        if found["id"] == session.id and found["created"] != session.created:
            raise UnsupportedError(
                f"the engine no longer holds the history of session {session.id}, so a spent approval or budget "
                "could be used again. Connect to the engine that has it, or start a new thread. To keep history "
                "across restarts, use a server or forebear.configure(data=...)"
            )


def verify_thread(messages: Sequence[BaseMessage], session: Session) -> Steps[None]:
    """A state with no stamp may be a thread that was cleared, or taken back to its beginning. Its checkpoints tell."""
    if not any(map(_stamp_of, messages)):
        settings = get_config().get("configurable", {})
        if (saver := settings.get(CONFIG_KEY_CHECKPOINTER)) and "thread_id" in settings:
            verify((yield _NewestStamped(saver, {"configurable": {"thread_id": settings["thread_id"]}})), session)


def _stamp_of(message: object) -> Any:
    return getattr(message, "response_metadata", {}).get(_STAMP)


@dataclass(frozen=True)
class _NewestStamped:
    """Waits for the stamped messages of the newest checkpoint that has any."""

    saver: Any
    thread: dict[str, Any]

    def run(self) -> list[BaseMessage]:
        return next(filter(None, map(_stamped, self.saver.list(self.thread))), [])

    async def arun(self) -> list[BaseMessage]:
        async with aclosing(self.saver.alist(self.thread)) as checkpoints:
            async for saved in checkpoints:
                if found := _stamped(saved):
                    return found
        return []


def _stamped(saved: Any) -> list[BaseMessage]:
    messages = saved.checkpoint["channel_values"].get("messages")
    return list(filter(_stamp_of, messages)) if isinstance(messages, list) else []
