"""Notices the threads that a checked tool starts.

A new thread has none of its starter's context, so an agent there would run unchecked, or without the call's ancestry.
Importing this module hooks `Thread.start` and `ThreadPoolExecutor.submit`. Outside a checked tool they do nothing new.
"""

from concurrent.futures import InterpreterPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from threading import Thread
from typing import Any, NamedTuple

from forebear.context import variable
from forebear.errors import UnsupportedError
from forebear.patching import Method, around, holding


class _Origin(NamedTuple):
    tool: str
    detached: bool


# A thread that enters a copy of the tool's context finds the tool's own value here, and so is not detached.
_origin: ContextVar[_Origin | None] = variable("forebear_thread_origin", default=None)


def watching(tool: str) -> AbstractContextManager[None]:
    """Wraps a checked tool's body."""
    return holding(_origin, _Origin(tool, detached=False))


def refuse_detached(what: str) -> None:
    if (origin := _origin.get()) is not None and origin.detached:
        raise UnsupportedError(
            f"the tool {origin.tool!r} runs {what} on another thread, where its ancestry is unknown. "
            "Pass on the tool's context: run that thread's work through contextvars.copy_context().run"
        )


def _start(original: Method, thread: Thread) -> None:
    if (origin := _origin.get()) is not None:
        work = thread.run

        def run() -> None:
            vars(thread).pop("run", None)  # Or the thread and its work would keep each other alive.
            _origin.set(origin._replace(detached=True))
            work()

        thread.run = run  # type: ignore[method-assign]
    original(thread)


def _submit(original: Method, pool: ThreadPoolExecutor, work: Method, /, *args: Any, **kwargs: Any) -> Any:
    # Another interpreter, like another process, shares none of these hooks, and could not be sent the job below.
    if (origin := _origin.get()) is None or isinstance(pool, InterpreterPoolExecutor):
        return original(pool, work, *args, **kwargs)

    def job() -> Any:
        with holding(_origin, origin._replace(detached=True)):
            return work(*args, **kwargs)

    # Only the job is the tool's. A thread that the pool starts for it goes on to serve others.
    with holding(_origin, None):
        return original(pool, job)


# This wraps the hook in forebear.context, so it reads the origin before that one clears it.
Thread.start = around(Thread.start, _start)  # type: ignore[method-assign]
ThreadPoolExecutor.submit = around(ThreadPoolExecutor.submit, _submit)  # type: ignore[method-assign]
