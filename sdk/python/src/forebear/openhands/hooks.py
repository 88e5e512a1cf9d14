"""Every place where Forebear steps into OpenHands.

An analyzer can only rate an action, and OpenHands runs a paused action without rating it again. So the check that
counts is made here, on the thread that is about to call the tool.
"""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from openhands.sdk import Agent, LocalConversation, RemoteConversation
from openhands.sdk.event import ActionEvent
from openhands.sdk.tool import ToolDefinition

from forebear import steps, threads
from forebear.errors import Blocked, UnsupportedError
from forebear.openhands import saved
from forebear.openhands.analyzer import find_analyzer
from forebear.openhands.binding import (
    NOT_CONNECTED,
    Binding,
    binding_of,
    current_binding,
    current_call,
    has_no_effect,
    rejection,
)
from forebear.openhands.setup import connect
from forebear.patching import Method, around, holding
from forebear.scope import active_session

_instrumented = False


def instrument() -> None:
    """Checks every conversation against the session that it runs in."""
    global _instrumented
    _instrumented = True


def add() -> None:
    hooks: list[tuple[type, str, Method]] = [
        (Agent, "step", _step),
        (Agent, "astep", _astep),
        (Agent, "_execute_action_event", _execute_action_event),
        (ToolDefinition, "__call__", _call_tool),
        (LocalConversation, "__init__", _init),
        (LocalConversation, "set_security_analyzer", _set_security_analyzer),
        (LocalConversation, "send_message", _may_run_hooks),
        (LocalConversation, "close", _may_run_hooks),
        (LocalConversation, "run", _run),
        (LocalConversation, "arun", _arun),
        (LocalConversation, "execute_tool", _execute_tool),
        (LocalConversation, "rerun_actions", _rerun_actions),
        (LocalConversation, "fork", _fork),
        (RemoteConversation, "run", _run_remote),
        (RemoteConversation, "set_security_analyzer", _set_remote_analyzer),
    ]
    for owner, name, _ in hooks:
        if name not in vars(owner):
            raise UnsupportedError(f"this release of OpenHands has no {owner.__name__}.{name} to check actions in")
    for owner, name, hook in hooks:
        setattr(owner, name, around(vars(owner)[name], hook))


def _governing(conversation: LocalConversation) -> Binding | None:
    """Returns the conversation's binding, first making one if its caller or `instrument` calls for it."""
    binding = binding_of(conversation)
    # A sub-agent that was built inside a tool finds that tool's call again from any thread.
    if binding is None or binding.parent is None:
        threads.refuse_detached("a conversation")
    if binding is not None and not binding.follows_session:
        return binding
    if binding is None and (outer := current_binding.get()) is not None:
        return outer.adopt(conversation)
    analyzer = find_analyzer(conversation.state.security_analyzer)
    if not _instrumented or (analyzer is not None and analyzer.installed == "own session"):
        return binding
    session = active_session()
    if session is None or (binding is not None and binding.session is session):
        return binding
    binding = Binding(conversation, session) if analyzer is None else connect(conversation, analyzer, session)
    binding.follows_session = True
    return binding


def _awaits_install(conversation: LocalConversation) -> bool:
    return binding_of(conversation) is None and find_analyzer(conversation.state.security_analyzer) is not None


def _init(original: Method, conversation: LocalConversation, *args: Any, **kwargs: Any) -> None:
    original(conversation, *args, **kwargs)
    if (outer := current_binding.get()) is not None:
        outer.adopt(conversation)


def _set_security_analyzer(original: Method, conversation: LocalConversation, analyzer: Any) -> None:
    binding, ours = binding_of(conversation), find_analyzer(analyzer)
    if ours is not None and binding is not None and binding.parent is not None and ours.copies(binding.parent.analyzer):
        binding.analyzer = ours  # The task tool hands a sub-agent this copy. It stays in its caller's session.
    elif ours is not None and (binding is None or binding.analyzer is not ours):
        connect(conversation, ours, None)
    original(conversation, analyzer)


def _may_run_hooks(original: Method, conversation: LocalConversation, *args: Any, **kwargs: Any) -> Any:
    """An OpenHands hook can be an agent with tools, which must come under the same session."""
    with holding(current_binding, current_binding.get() or binding_of(conversation)):
        return original(conversation, *args, **kwargs)


def _run(original: Method, conversation: LocalConversation) -> Any:
    binding = _governing(conversation)
    if binding is None:
        return original(conversation)
    try:
        with binding.running():
            return original(conversation)
    finally:
        steps.run(binding.flush())


async def _arun(original: Method, conversation: LocalConversation) -> Any:
    binding = _governing(conversation)
    if binding is None:
        return await original(conversation)
    try:
        with binding.running():
            return await original(conversation)
    finally:
        await steps.arun(binding.flush())


def _step(
    original: Method, agent: Agent, conversation: LocalConversation, on_event: Any, *args: Any, **kwargs: Any
) -> Any:
    binding = _governing(conversation)
    with nullcontext(on_event) if binding is None else binding.stepping(on_event) as emit:
        return original(agent, conversation, emit, *args, **kwargs)


async def _astep(
    original: Method, agent: Agent, conversation: LocalConversation, on_event: Any, *args: Any, **kwargs: Any
) -> Any:
    binding = _governing(conversation)
    with nullcontext(on_event) if binding is None else binding.stepping(on_event) as emit:
        return await original(agent, conversation, emit, *args, **kwargs)


def _execute_action_event(
    original: Method, agent: Agent, conversation: LocalConversation, action_event: ActionEvent
) -> Any:
    tool = agent.tools_map.get(action_event.tool_name)
    if tool is None or not has_no_effect(tool):
        if (binding := binding_of(conversation)) is not None:
            return binding.execute(action_event, lambda: original(agent, conversation, action_event))
        if _awaits_install(conversation):
            return [rejection(action_event, NOT_CONNECTED)]
    return original(agent, conversation, action_event)


def _call_tool(original: Method, tool: ToolDefinition[Any, Any], action: Any, conversation: Any = None) -> Any:
    """Stops whatever reaches a tool by a route that the hooks above do not know."""
    running = current_call.get()
    admitted = running is not None and running.action is action and running.call.tool == tool.name
    if not admitted and not has_no_effect(tool):
        threads.refuse_detached(f"the tool {tool.name!r}")
        binding = current_binding.get() if conversation is None else binding_of(conversation)
        if binding is not None and running is not None:
            return binding.execute_directly(tool.name, action, lambda: original(tool, action, conversation))
        if binding is not None or (isinstance(conversation, LocalConversation) and _awaits_install(conversation)):
            raise UnsupportedError(f"the tool {tool.name!r} was called outside an agent's step: use execute_tool")
    return original(tool, action, conversation)


def _execute_tool(original: Method, conversation: LocalConversation, tool_name: str, action: Any) -> Any:
    if (binding := _governing(conversation)) is not None:
        return binding.execute_directly(tool_name, action, lambda: original(conversation, tool_name, action))
    if _awaits_install(conversation):
        raise Blocked(tool_name, NOT_CONNECTED)
    return original(conversation, tool_name, action)


def _rerun_actions(original: Method, conversation: LocalConversation, *args: Any, **kwargs: Any) -> Any:
    if _governing(conversation) is not None or _awaits_install(conversation):
        raise UnsupportedError("rerun_actions would run every past action, denied ones too, and record no result")
    return original(conversation, *args, **kwargs)


def _fork(original: Method, conversation: LocalConversation, **kwargs: Any) -> Any:
    """OpenHands gives a fork no analyzer. It gets its source's, and the same session, so a budget covers both."""
    fork = original(conversation, **kwargs)
    analyzer = conversation.state.security_analyzer
    if (source := binding_of(conversation)) is not None:
        source.recorder.catch_up()
        if folder := conversation.state.persistence_dir:
            saved.update(fork.state, source=saved.read(fork.state).source or Path(folder).name)
        binding = Binding(fork, source.session, source.agent, source.context, source.analyzer)
        binding.follows_session = source.follows_session
    if find_analyzer(analyzer) is not None:
        fork.state.security_analyzer = analyzer
        fork.set_confirmation_policy(conversation.state.confirmation_policy)
    return fork


def _run_remote(original: Method, conversation: RemoteConversation, *args: Any, **kwargs: Any) -> Any:
    threads.refuse_detached("a conversation")
    if current_binding.get() is not None or (_instrumented and active_session() is not None):
        raise UnsupportedError("a RemoteConversation runs its tools out of Forebear's sight")
    return original(conversation, *args, **kwargs)


def _set_remote_analyzer(original: Method, conversation: RemoteConversation, analyzer: Any) -> None:
    if find_analyzer(analyzer) is not None:
        raise UnsupportedError("a RemoteConversation runs its tools out of Forebear's sight")
    original(conversation, analyzer)
