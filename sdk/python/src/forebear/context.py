"""Context variables that a new thread does not inherit.

Free-threaded Python, like `-X thread_inherit_context`, starts a thread in a copy of its starter's context. A worker
would then keep the session that happened to start it, and have other sessions' calls checked against that ancestry.
"""

import sys
from contextvars import ContextVar, copy_context
from threading import Thread
from typing import Any

from forebear.patching import Method, around

_defaults: dict[ContextVar[Any], Any] = {}


def variable[T](name: str, default: T) -> ContextVar[T]:
    """Makes each of the SDK's context variables."""
    made = ContextVar(name, default=default)
    _defaults[made] = default
    return made


def _start(original: Method, thread: Thread) -> None:
    # The application's own variables are still inherited, and a thread that was given a context keeps it.
    context = copy_context()
    for held in context:
        if held in _defaults:
            context.run(held.set, _defaults[held])
    context.run(original, thread)


if sys.flags.thread_inherit_context:
    Thread.start = around(Thread.start, _start)  # type: ignore[method-assign]
