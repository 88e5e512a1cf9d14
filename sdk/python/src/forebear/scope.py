"""What the running code has consumed, and the session that it runs in."""

import threading
from collections.abc import Iterable
from contextlib import ContextDecorator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from forebear import settings
from forebear.context import variable
from forebear.errors import NoSessionError

if TYPE_CHECKING:
    from forebear.sessions import Session


class Scope:
    """The inputs of one computation: a script, a tool's body, a model call or a callback.

    A task started inside a scope shares it, so that what the task reads is never lost to its parent. Code that must
    stay apart from its siblings opens a scope of its own.
    """

    def __init__(self, session: Session, inputs: Iterable[str] = (), agent: str = "") -> None:
        self.session = session
        self.agent = agent
        # Left as given until it changes: most scopes never do, and a model call's holds the whole conversation.
        self._inputs: tuple[str, ...] | dict[str, None] = (inputs,) if isinstance(inputs, str) else tuple(inputs)
        self._lock = threading.Lock()

    @property
    def inputs(self) -> tuple[str, ...]:
        with self._lock:
            return tuple(self._inputs)

    def consume(self, *nodes: str) -> None:
        """Makes whatever is checked or recorded next depend on these nodes too."""
        with self._lock:
            self._editable().update(dict.fromkeys(nodes))

    def advance(self, node: str, parents: Iterable[str]) -> None:
        """Consumes a node in place of its parents. The ancestry is the same, and the inputs stay few."""
        with self._lock:
            inputs = self._editable()
            for parent in parents:
                inputs.pop(parent, None)
            inputs[node] = None

    def _editable(self) -> dict[str, None]:
        if isinstance(self._inputs, tuple):
            self._inputs = dict.fromkeys(self._inputs)
        return self._inputs


def node_ids(inputs: Iterable[str]) -> tuple[str, ...]:
    """Returns ids in order without repeats. A lone id is one id, not its characters."""
    return (inputs,) if isinstance(inputs, str) else tuple(dict.fromkeys(inputs))


# A stack rather than reset tokens, which fail when a framework closes a generator from another context.
_stack: ContextVar[tuple[Scope, ...]] = variable("forebear_scopes", default=())
_default: Session | None = None


def push(scope: Scope) -> None:
    _stack.set((*_stack.get(), scope))


def pop(scope: Scope) -> None:
    stack = _stack.get()
    if stack and stack[-1] is scope:
        _stack.set(stack[:-1])
    elif scope in stack:
        index = len(stack) - 1 - stack[::-1].index(scope)
        _stack.set(stack[:index] + stack[index + 1 :])


@dataclass
class entered(ContextDecorator):
    """A class, because a generator costs several times as much, and adapters enter a scope for every event."""

    scope: Scope

    def __enter__(self) -> Scope:
        push(self.scope)
        return self.scope

    def __exit__(self, *error: object) -> None:
        pop(self.scope)


def innermost(session: Session) -> Scope | None:
    for scope in reversed(_stack.get()):
        if scope.session is session:
            return scope
    return None


def set_default_session(session: Session | None) -> None:
    """Sets the session for all code in this process that runs outside any other."""
    global _default
    _default = session


def find_scope() -> Scope | None:
    stack = _stack.get()
    if stack:
        return stack[-1]
    return None if _default is None else _default.scope


def current_scope() -> Scope:
    scope = find_scope()
    if scope is None:
        raise NoSessionError(
            "this code is checked by Forebear but runs outside any session: wrap it in "
            "`with forebear.session(policy=...)`, or call forebear.set_default_session. "
            "A new thread does not inherit a session: use `with session.activate()` there"
        )
    return scope


def active_session() -> Session | None:
    """Returns the session for an instrumented run. Outside one it raises, or under `pass_through` returns None."""
    if settings.current().pass_through and find_scope() is None:
        return None
    return current_scope().session


def current_inputs() -> tuple[str, ...]:
    """Returns the nodes that the running code was computed from, to hand to custom orchestration."""
    return current_scope().inputs


def consume(*nodes: str) -> None:
    """Declares that the running code has read these nodes."""
    current_scope().consume(*nodes)
