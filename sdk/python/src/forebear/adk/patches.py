"""Every change that the adapter makes to ADK. Outside an observed turn, each leaves ADK as it was.

Three functions are private to ADK, and have moved between releases. The self-test covers them all. A fourth only
saves time, and is left alone in a release that lacks it.
"""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from google.adk import __version__
from google.adk.agents import BaseAgent, LlmAgent
from google.adk.runners import Runner
from google.adk.workflow import BaseNode

from forebear.adk import callbacks, nodes, prompt, runner
from forebear.adk.model import ObservedModel
from forebear.adk.turn import Frame, frame
from forebear.errors import UnsupportedError
from forebear.scope import active_session

ADK_VERSION: str = __version__

_refusal = ""


def refuse_runs(message: str) -> None:
    global _refusal
    _refusal = message


@functools.cache
def install() -> None:
    # The entry points come first: if a later hook is missing, they are there to refuse.
    _entry_point("run_async", runner.run_async)
    _entry_point("run", runner.run)
    _entry_point("run_live", _run_live)

    _in_turn(BaseNode, "run", _run_node)
    _in_turn(LlmAgent, "canonical_model_async", _model)
    _in_turn(LlmAgent, "canonical_instruction", _own_instruction)
    _in_turn(LlmAgent, "canonical_global_instruction", _instruction)
    for name in callbacks.NAMES:
        _callback_list(BaseAgent if name.endswith("agent") else LlmAgent, name)

    contents = _flow_module("context._contents", "contents")
    _in_turn(contents, "_present_other_agent_message", _present)
    _in_turn(contents, "_build_task_input_user_content", _task_input)
    # The last step that chooses a request's events.
    for name in ("drop_orphaned_function_calls", "_rearrange_events_for_async_function_responses_in_history"):
        if hasattr(contents, name):
            _in_turn(contents, name, _select_events)
            break
    agent_tools = _flow_module("tools._agent_tools", "base_llm_flow")
    name = "process_agent_tools" if hasattr(agent_tools, "process_agent_tools") else "_process_agent_tools"
    _in_turn(agent_tools, name, _declare_tools)


def _entry_point(name: str, replacement: Callable[..., Any]) -> None:
    native = getattr(Runner, name)

    @functools.wraps(native)
    def patched(self: Runner, **arguments: Any) -> Any:
        if _refusal:
            raise UnsupportedError(_refusal)
        return replacement(native, self, arguments)

    setattr(Runner, name, patched)


def _in_turn(owner: object, name: str, replacement: Callable[..., Any]) -> None:
    native = getattr(owner, name)

    @functools.wraps(native)
    def patched(*args: Any, **kwargs: Any) -> Any:
        at = frame.get()
        return native(*args, **kwargs) if at is None else replacement(at, native, *args, **kwargs)

    setattr(owner, name, patched)


def _callback_list(owner: type, name: str) -> None:
    attribute = f"canonical_{name}_callbacks"
    native = getattr(owner, attribute).fget

    def patched(agent: BaseAgent) -> Any:
        at = frame.get()
        return native(agent) if at is None else [callbacks.observed(at.turn, name, each) for each in native(agent)]

    setattr(owner, attribute, property(patched))


def _flow_module(newer: str, older: str) -> ModuleType:
    try:
        return importlib.import_module(f"google.adk.flows.llm_flows.{newer}")
    except ModuleNotFoundError:
        return importlib.import_module(f"google.adk.flows.llm_flows.{older}")


async def _run_live(native: Any, runner: Runner, arguments: dict[str, Any]) -> Any:
    if active_session() is not None:
        raise UnsupportedError("Runner.run_live: live audio and video")
    async for event in native(runner, **arguments):
        yield event


def _run_node(at: Frame, native: Any, node: BaseNode, *, ctx: Any, node_input: Any) -> Any:
    return nodes.run_node(at, native, node, ctx, node_input)


async def _model(at: Frame, native: Any, agent: LlmAgent, ctx: Any) -> Any:
    model = await native(agent, ctx)
    return model if at.step else ObservedModel(at.turn, at.turn.actor(ctx._invocation_context), model)


async def _own_instruction(at: Frame, native: Any, agent: LlmAgent, ctx: Any) -> Any:
    if at.step or not isinstance(agent.instruction, str) or "{" in agent.instruction:
        return await _instruction(at, native, agent, ctx)
    at.turn.actor(ctx._invocation_context).instructions.append(agent.instruction)  # Plain text reads nothing.
    return agent.instruction, True


def _instruction(at: Frame, native: Any, agent: LlmAgent, ctx: Any) -> Any:
    return native(agent, ctx) if at.step else prompt.instruction(at.turn, ctx, functools.partial(native, agent))


def _declare_tools(at: Frame, native: Any, invocation_context: Any, llm_request: Any) -> Any:
    return prompt.declare_tools(at.turn, invocation_context, llm_request, native)


def _select_events(at: Frame, native: Any, *args: Any, **options: Any) -> Any:
    events = native(*args, **options)
    at.turn.sources.select(events)
    return events


def _present(at: Frame, native: Any, event: Any, **options: Any) -> Any:
    presentation = native(event, **options)
    prompt.presented(at.turn, event, presentation)
    return presentation


def _task_input(at: Frame, native: Any, events: Any, isolation_scope: str, **options: Any) -> Any:
    content = native(events, isolation_scope, **options)
    inputs = at.turn.task_inputs.get(isolation_scope)
    return content if content is None or inputs is None else at.turn.labels.labelled_content(content, inputs)
