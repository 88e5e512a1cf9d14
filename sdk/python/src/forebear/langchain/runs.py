"""One invocation of a checked agent, and the session that it belongs to."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from forebear import threads
from forebear.approval import Approver
from forebear.context import variable
from forebear.errors import ForebearError, UnsupportedError
from forebear.langchain.transcript import Prompt, transcript_of
from forebear.patching import holding
from forebear.policy import Policy
from forebear.scope import Scope, active_session, current_scope
from forebear.sessions import Session
from forebear.steps import Steps

_REMEMBERED_THREADS = 256

_instrumented = False


def instrument() -> None:
    """Checks every agent that is created from now on, and every tool, against the session that it runs in."""
    global _instrumented
    _instrumented = True


def instrumented() -> bool:
    return _instrumented


@dataclass(frozen=True)
class Options:
    """What a middleware was given."""

    policy: Policy | None = None
    config_json: str = ""
    session: Session | None = None
    approver: Approver | None = None
    context: Mapping[str, object] | None = None
    implicit: bool = False
    """It was added by `instrument`, so `pass_through` applies."""


@dataclass(eq=False)
class Run:
    session: Session
    options: Options
    agent: str
    system_prompt: str | None
    caller: Scope | None
    """The scope of the tool that invoked this agent. The prompt depends on it, and it consumes the answer."""
    answer: list[str] = field(default_factory=list)
    """The nodes that nothing later in the run has consumed."""

    def __post_init__(self) -> None:
        self.transcript = transcript_of(self.session)
        outer = current_run.get()
        self.prompt = Prompt(() if self.caller is None else self.caller.inputs, "" if outer is None else outer.agent)

    @contextmanager
    def active(self) -> Iterator[None]:
        with holding(current_run, self), self.session.inputs(self.prompt.parents, agent=self.agent):
            yield

    def finish(self) -> Steps[None]:
        _active.discard(self)
        if self.caller is not None:
            self.caller.consume(*self.answer)
        return self.session.end_turn_steps()


current_run: ContextVar[Run | None] = variable("forebear_langchain_run", default=None)

_active: weakref.WeakSet[Run] = weakref.WeakSet()
_threads: OrderedDict[str, Session] = OrderedDict()
_lock = threading.Lock()


def begin(options: Options, agent: str, system_prompt: str | None, thread: object) -> Run | None:
    """Returns None if the run passes through unchecked."""
    threads.refuse_detached("an agent")
    with _lock:
        session = _session(options, thread)
        if session is None:
            return None
        run = Run(session, options, agent, system_prompt, session.nested_scope())
        _active.add(run)
        return run


def _session(options: Options, thread: object) -> Session | None:
    if (outer := current_run.get()) is not None:
        if options.session not in (None, outer.session) or not _fits(options, outer.session):
            raise UnsupportedError("a sub-agent is checked in its caller's session, so it cannot have another policy")
        return outer.session
    if options.session is not None:
        return options.session
    if options.policy is None:
        return active_session() if options.implicit else current_scope().session
    if thread is None:
        return Session(options.policy, config=options.config_json)

    id = f"langchain-{thread}"
    session = _threads.pop(id, None)
    if session is None or not _fits(options, session) or not session.uses_current_settings():
        if session is not None and any(run.session is session for run in _active):
            _threads[id] = session
            raise ForebearError(f"thread {thread} is already running under another policy")
        session = Session(options.policy, config=options.config_json, id=id, end_on_exit=False)
    _threads[id] = session
    if len(_threads) > _REMEMBERED_THREADS:
        _threads.popitem(last=False)
    return session


def _fits(options: Options, session: Session) -> bool:
    return options.policy is None or (options.policy, options.config_json) == (session.policy, session.config_json)
