"""The check itself, made inside BaseTool.run, below every middleware."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool

from forebear import steps, threads
from forebear.call import Call
from forebear.context import variable
from forebear.errors import Blocked, UnsupportedError
from forebear.langchain import interrupts, runs
from forebear.langchain.transcript import text_of
from forebear.patching import Method, around, holding
from forebear.scope import Scope, active_session
from forebear.sessions import Session
from forebear.steps import Steps
from forebear.values import is_error

_ENTRY_POINTS = ("invoke", "ainvoke", "run", "arun")


@dataclass
class Dispatch:
    """A model's call on its way from the middleware to its tool."""

    run: runs.Run
    tool: BaseTool | None
    inputs: Sequence[str]
    key: str
    call: Call | None = None
    reached: bool = False

    def authorize(self, name: str, args: object) -> Steps[Call]:
        run = self.run
        # A turn that this very run made cannot have been interrupted before.
        is_new = any(turn in run.answer for turn in self.inputs[-1:])
        paused = "" if is_new else (yield from interrupts.resume(run.session, self.key))
        self.call = yield from run.session.authorize_steps(
            name, args, self.inputs, run.agent, run.options.context, approver=run.options.approver, call_id=paused
        )
        return self.call

    def pause(self) -> Steps[None]:
        if self.call is not None and self.call.allowed:
            yield from interrupts.pause(self.run.session, self.key, self.call.id)


current_dispatch: ContextVar[Dispatch | None] = variable("forebear_langchain_dispatch", default=None)

# The run, if any, in which an allowed tool's body is executing.
_inside_tool: ContextVar[tuple[runs.Run | None] | None] = variable("forebear_langchain_tool", default=None)


def add_hooks() -> None:
    if not all(hasattr(BaseTool, name) for name in ("_to_args_and_kwargs", "_filter_injected_args")):
        raise UnsupportedError("this release of LangChain does not show the arguments that a tool will be given")
    BaseTool.run = around(BaseTool.run, _run)  # type: ignore[method-assign]
    BaseTool.arun = around(BaseTool.arun, _arun)  # type: ignore[method-assign]


def passes_through_run(tool: BaseTool) -> bool:
    """Whether the tool is sure to reach the hooks here. Any other is checked by the middleware itself."""
    return all(getattr(type(tool), name).__module__.startswith("langchain_core.tools.") for name in _ENTRY_POINTS)


def refusal(call: Call, call_id: str) -> ToolMessage:
    return ToolMessage(call.blocked_text, tool_call_id=call_id, name=call.tool, status="error")


@contextmanager
def running(call: Call) -> Iterator[None]:
    with holding(_inside_tool, (runs.current_run.get(),)), call.running(), threads.watching(call.tool):
        yield


def _run(original: Method, tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    admission = steps.run(_admit(tool, tool_input, kwargs))
    if admission is None:
        return original(tool, tool_input, *args, **kwargs)
    if admission.call.allowed:
        with admission.watching():
            admission.output = original(tool, tool_input, *args, **kwargs)
    return steps.run(admission.conclude())


async def _arun(original: Method, tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    admission = await steps.arun(_admit(tool, tool_input, kwargs))
    if admission is None:
        return await original(tool, tool_input, *args, **kwargs)
    if admission.call.allowed:
        with admission.watching():
            admission.output = await original(tool, tool_input, *args, **kwargs)
    return await steps.arun(admission.conclude())


@dataclass
class _Admission:
    call: Call
    call_id: str | None
    caller: Scope | None
    """Set for a call that code made directly. Like a guarded function's, its outcome goes to that code's scope."""
    ambiguous: bool = False
    """With handle_tool_error and no call id, a failure is a bare string like any success."""
    output: Any = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        with nullcontext() if self.caller is None else self.call.raising_to(self.caller), running(self.call):
            yield

    def conclude(self) -> Steps[Any]:
        call, output = self.call, self.output
        if self.caller is not None and not call.allowed:
            call.refused(self.caller)
        elif self.caller is not None:
            result = text_of(output) if isinstance(output, BaseMessage) else output
            failed = getattr(output, "status", "") == "error" or is_error(result) or self.ambiguous
            yield from call.returned(self.caller, result, error=failed)
        if call.allowed:
            return output
        if self.call_id is None:
            raise Blocked(call.tool, call.decision)
        return refusal(call, self.call_id)


def _admit(tool: BaseTool, tool_input: Any, options: dict[str, Any]) -> Steps[_Admission | None]:
    """Returns None for a call that needs no check here."""
    threads.refuse_detached(f"the tool {tool.name!r}")
    call_id = options.get("tool_call_id")
    dispatch = current_dispatch.get()
    if dispatch is not None and dispatch.tool is tool and not dispatch.reached:
        dispatch.reached = True
        if dispatch.call is not None:
            return None
        call = yield from dispatch.authorize(tool.name, _arguments(tool, tool_input, call_id))
        return _Admission(call, call_id, None)

    run, inside = runs.current_run.get(), _inside_tool.get()
    if run is not None:
        session: Session | None = run.session
    else:
        session = active_session() if runs.instrumented() else None
    if session is None:
        return None
    config = options.get("config") or var_child_runnable_config.get() or {}
    in_graph = run is not None or "langgraph_node" in config.get("metadata", {})
    if in_graph and (inside is None or inside[0] is not run):
        raise UnsupportedError(
            f"the tool {tool.name!r} was run by a middleware or a graph node that Forebear does not observe, so its "
            "ancestry is unknown. Build the agent with create_agent, after forebear.instrument() or with the middleware"
        )
    context, approver = (None, None) if run is None else (run.options.context, run.options.approver)
    args = _arguments(tool, tool_input, call_id)
    call = yield from session.authorize_steps(tool.name, args, context=context, approver=approver)
    ambiguous = call_id is None and bool(tool.handle_tool_error or tool.handle_validation_error)
    return _Admission(call, call_id, session.scope, ambiguous)


def _arguments(tool: BaseTool, tool_input: Any, call_id: str | None) -> dict[str, Any]:
    """Returns what the tool's function will be given, converted and with defaults, less what LangChain injects."""
    try:
        positional, named = tool._to_args_and_kwargs(copy.copy(tool_input), call_id)
    except Exception:
        # The tool is about to fail in the same way, and to report it as it always does.
        positional, named = ((), tool_input) if isinstance(tool_input, dict) else ((tool_input,), {})
    if positional:
        names = tool_input if isinstance(tool_input, dict) else tool.args
        named = {**dict(zip(names, positional, strict=False)), **named}
    # LangChain hides these two names as well, but it has not injected them yet: here they are the model's own.
    reserved: dict[str, Any] = {name: named[name] for name in ("callbacks", "run_manager") if name in named}
    return {**tool._filter_injected_args(named), **reserved}
