"""Runs a turn on a copy of the application's Runner, whose session service and plugin manager report to Forebear."""

import copy
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any

from google.adk.events import Event
from google.adk.runners import Runner
from google.adk.sessions import BaseSessionService
from google.adk.sessions import Session as AdkSession

from forebear import threads
from forebear.adk import events, preflight
from forebear.adk.compaction import with_observed_summarizer
from forebear.adk.conversation import conversation
from forebear.adk.plugins import ObservedPlugins
from forebear.adk.turn import Frame, Turn, drive, frame, standing
from forebear.errors import ForebearError, UnsupportedError
from forebear.scope import Scope, active_session, current_scope
from forebear.sessions import Session

Events = AsyncGenerator[Event]

# By conversation, the turn under way. Weakly, so that one which its consumer left with `break` is not in the way.
_running: dict[tuple[object, ...], weakref.ref[Events]] = {}
_running_lock = threading.Lock()


def run_async(native: Callable[..., Events], runner: Runner, arguments: dict[str, Any]) -> Events:
    async def generate() -> Events:
        session = _session()
        if session is None:
            stream = native(runner, **arguments)
        else:
            stream = _run_turn(native, runner, arguments, session, handle)
        async with aclosing(stream):
            async for event in stream:
                yield event

    generator = generate()
    handle = weakref.ref(generator)
    return generator


def run(native: Callable[..., Any], runner: Runner, arguments: dict[str, Any]) -> Generator[Event]:
    """Carries the session over to the thread that ADK starts."""
    if _session() is not None:
        at, scope, outer = frame.get(), current_scope(), runner
        runner = copy.copy(outer)
        vars(runner)["run_async"] = lambda **given: drive(outer.run_async(**given), standing(at, scope))
    yield from native(runner, **arguments)


def _session() -> Session | None:
    if frame.get() is None:  # The thread that Runner.run starts is given the frame.
        threads.refuse_detached("an agent")
    return active_session()


async def _run_turn(
    native: Callable[..., Events],
    runner: Runner,
    arguments: dict[str, Any],
    session: Session,
    handle: weakref.ref[Events],
) -> Events:
    names = (runner.app_name, arguments["user_id"], arguments["session_id"])
    outer = frame.get()
    step = outer.step if outer and outer.turn.session is session else None
    delegation = step.delegation if step and step.delegation and step.delegation.agent is runner.agent else None
    caller = session.scope
    turn = Turn(session, conversation(session, runner.session_service, *names), step.turn if step else None)
    turn.opening_inputs, turn.opening_author = caller.inputs, caller.agent if step else ""
    if step and delegation:
        delegation.turn, turn.state.parent = turn, step.turn.state
    if path := preflight.unsupported_run(runner, arguments.get("run_config")):
        turn.refuse(path)

    observed = copy.copy(runner)
    observed.session_service = _ObservedSessions(turn, runner.session_service)
    observed.plugin_manager = ObservedPlugins(turn, runner.plugin_manager)
    observed.app = with_observed_summarizer(runner.app)
    inside = standing(Frame(turn), Scope(session))
    with _alone((id(runner.session_service), *names), handle):
        try:
            async with aclosing(drive(native(observed, **arguments), inside)) as stream:
                async for event in stream:
                    turn.require_running()
                    if delegation:
                        delegation.hear(turn, event)
                    elif step:
                        caller.consume(*turn.conversation.nodes_of(event))  # A tool that runs a Runner sees it all.
                    elif event.is_final_response():
                        await session.aflush()  # Now, since many consumers stop at this event.
                    yield event
            turn.require_running()
        except Exception as error:
            with suppress(ForebearError):  # What is not stored now rides on the next request.
                await session.aflush()
            if turn.failure and turn.failure is not error:
                raise turn.failure from None
            raise
        finally:
            turn.sources.clear()
    if not step:
        await session.aflush()


@contextmanager
def _alone(key: tuple[object, ...], handle: weakref.ref[Events]) -> Iterator[None]:
    with _running_lock:
        if key in _running and _running[key]() is not None:
            raise UnsupportedError("two turns of one conversation at the same time")
        _running[key] = handle
    try:
        yield
    finally:
        with _running_lock:
            if _running.get(key) is handle:
                del _running[key]


class _ObservedSessions(BaseSessionService):
    def __init__(self, turn: Turn, service: BaseSessionService) -> None:
        self._turn = turn
        self._service = service

    def __getattr__(self, name: str) -> Any:
        return getattr(self._service, name)

    async def get_session(self, **where: Any) -> AdkSession | None:
        history = await self._service.get_session(**where)
        return history and await self._load(history)

    async def create_session(self, **where: Any) -> AdkSession:
        return await self._load(await self._service.create_session(**where))

    async def append_event(self, session: AdkSession, event: Event) -> Event:
        if not event.partial:
            events.record(self._turn, event)
        return await self._service.append_event(session=session, event=event)

    async def list_sessions(self, **where: Any) -> Any:
        return await self._service.list_sessions(**where)

    async def delete_session(self, **where: Any) -> None:
        await self._service.delete_session(**where)

    async def flush(self) -> None:
        await self._service.flush()

    async def _load(self, history: AdkSession) -> AdkSession:
        await self._turn.conversation.load(self._turn.session, history)
        await self._turn.state.load()
        return history
