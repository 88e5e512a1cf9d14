"""Runs each plugin's and each agent's callback as a step, and follows what it changed."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from google.adk.agents.context import Context

from forebear.adk.content import calls_of, canonical, parts_of, response_text, text_of
from forebear.adk.contexts import ContextView, original
from forebear.adk.fingerprint import fingerprints
from forebear.adk.step import DraftScope, Step
from forebear.adk.tools import ToolUse, blocked, use_of
from forebear.adk.turn import Actor, Turn
from forebear.message import Message
from forebear.scope import Scope

Invoke = Callable[[Context], Any]


def observed(turn: Turn, name: str, callback: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    """Wraps a callback, keeping the signature by which ADK decides how to pass its arguments."""

    @functools.wraps(callback)
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        values = [*args, *kwargs.values()]
        given = next(value for value in values if isinstance(value, Context))

        def invoke(view: Context) -> Any:
            named = {key: view if value is given else value for key, value in kwargs.items()}
            return callback(*[view if value is given else value for value in args], **named)

        context = original(given)
        if name in _TOOL_HOOKS:
            use = use_of(turn, kwargs.get("tool") or args[0], context)
            return await _TOOL_HOOKS[name](use, context, invoke)
        return await _AGENT_HOOKS[name](turn, turn.actor(context._invocation_context), context, invoke)

    return wrapper


async def _run(turn: Turn, scope: Scope, context: Context, invoke: Invoke, place: int = 0) -> tuple[Any, Step]:
    step = Step(turn, context._invocation_context, scope, context, place)
    with step.running():
        result = invoke(ContextView(step))
        if inspect.isawaitable(result):
            result = await result
    step.commit()
    return result, step


async def _run_for_agent(
    turn: Turn, actor: Actor, inputs: Iterable[str], context: Context, invoke: Invoke
) -> tuple[Any, Step]:
    result, step = await _run(turn, Scope(turn.session, inputs, actor.agent.name), context, invoke)
    await step.check_transfer()
    return result, step


def _speak_for(actor: Actor, step: Step) -> None:
    actor.draft, actor.draft_is_faked = step.scope.inputs, True


async def _around_agent(turn: Turn, actor: Actor, context: Context, invoke: Invoke) -> Any:
    content, step = await _run_for_agent(turn, actor, (), context, invoke)
    if content:
        step.scope.consume(*actor.chosen_by)
        _speak_for(actor, step)
    return content


async def _instead_of_model(turn: Turn, actor: Actor, context: Context, invoke: Invoke) -> Any:
    assert actor.prompt is not None
    response, step = await _run_for_agent(turn, actor, actor.prompt.nodes, context, invoke)
    if response is not None:
        _speak_for(actor, step)
    actor.prompt.revise(step)
    return response


async def _after_model(turn: Turn, actor: Actor, context: Context, invoke: Invoke) -> Any:
    assert actor.response is not None and actor.draft is not None
    response, parts, name = actor.response, parts_of(actor.response.content), actor.agent.name
    draft = Message("assistant", text_of(parts), agent=name, calls=calls_of(parts), metadata={"kind": "draft"})
    before = fingerprints(response.content)
    replacement, step = await _run(turn, DraftScope(turn.session, draft, actor.draft), context, invoke)
    await step.check_transfer()
    final = replacement or response
    if not final.partial and fingerprints(final.content) != before:
        actor.draft = step.scope.inputs
    return replacement


async def _run_for_tool(use: ToolUse, context: Context, invoke: Invoke) -> tuple[Any, Step]:
    scope = Scope(use.turn.session, (*use.scope.inputs, *use.latest), use.scope.agent)
    result, step = await _run(use.turn, scope, context, invoke, use.place)
    transfer = await step.check_transfer()
    return blocked(transfer) if transfer else result, step


async def _instead_of_tool(use: ToolUse, context: Context, invoke: Invoke) -> Any:
    before = canonical(use.args)
    response, step = await _run_for_tool(use, context, invoke)
    if response is not None:
        use.respond(response_text(response), step.reads)
    elif canonical(use.args) != before:
        use.scope.consume(*step.reads)
    return response


async def _after_tool(use: ToolUse, context: Context, invoke: Invoke) -> Any:
    if use.response is not None:
        use.respond(response_text(use.response), ())  # It has no node yet if ADK turned the arguments down.
    replacement, step = await _run_for_tool(use, context, invoke)
    if (response := use.response if replacement is None else replacement) is not None:
        use.respond(response_text(response), step.reads)
    return replacement


_AGENT_HOOKS = {
    "before_agent": _around_agent,
    "after_agent": _around_agent,
    "before_model": _instead_of_model,
    "on_model_error": _instead_of_model,
    "after_model": _after_model,
}
_TOOL_HOOKS = {"before_tool": _instead_of_tool, "on_tool_error": _instead_of_tool, "after_tool": _after_tool}

NAMES = (*_AGENT_HOOKS, *_TOOL_HOOKS)
