"""Builds checked agents: places the middleware, watches the other middleware's hooks, and wraps each invocation."""

import asyncio
import dataclasses
import functools
import inspect
import types
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import closing, nullcontext
from typing import Any

from langchain.agents import factory
from langchain_core.messages import BaseMessage, RemoveMessage, convert_to_messages
from langchain_core.runnables import ensure_config
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from forebear import steps
from forebear.errors import ForebearError, UnsupportedError
from forebear.langchain import runs
from forebear.langchain.middleware import ForebearMiddleware
from forebear.patching import Method, around
from forebear.steps import Steps

_HOOK_NODES = (".before_agent", ".before_model", ".after_model", ".after_agent")
_DONE = object()


def add_hooks() -> None:
    """Changes create_agent in place, since the application has probably imported it by name already."""
    function: Any = factory.create_agent
    original = types.FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__
    function.__signature__ = inspect.signature(function)
    function.__globals__["_forebear_create_agent"] = functools.partial(_create_agent, original)
    function.__code__ = _trampoline.__code__
    function.__defaults__ = function.__kwdefaults__ = None


def _trampoline(*args: Any, **kwargs: Any) -> Any:
    return globals()["_forebear_create_agent"](*args, **kwargs)


def _create_agent(original: Method, *args: Any, middleware: Sequence[Any] = (), **kwargs: Any) -> Any:
    ours = [m for m in middleware if isinstance(m, ForebearMiddleware)]
    if not ours and not runs.instrumented() and runs.current_run.get() is None:
        return original(*args, middleware=middleware, **kwargs)
    if len(ours) > 1:
        raise ForebearError("an agent takes one ForebearMiddleware: import one policy from the other")
    if not ours:
        ours = [ForebearMiddleware()]
        ours[0].options = dataclasses.replace(ours[0].options, implicit=True)

    graph = original(*args, middleware=[*(m for m in middleware if m is not ours[0]), ours[0]], **kwargs)
    for name, node in graph.nodes.items():
        if name.endswith(_HOOK_NODES):
            _watch(name, node.bound)
    prompt = kwargs.get("system_prompt")
    graph.__class__ = _checked_class(ours[0].options, kwargs.get("name") or "agent", getattr(prompt, "text", prompt))
    return graph


def _checked_class(options: runs.Options, agent: str, system_prompt: str | None) -> type:
    """Returns a class, because a graph's copies keep their class and not their attributes."""

    def begin(graph: Any, config: Any) -> runs.Run | None:
        thread = ensure_config(config)["configurable"].get("thread_id")
        if thread is None:
            thread = (graph.config or {}).get("configurable", {}).get("thread_id")
        return runs.begin(options, agent, system_prompt, thread)

    # The run is made current for one step at a time, so that it does not leak into the loop that reads the stream.
    class CheckedAgent(CompiledStateGraph[Any, Any, Any, Any]):
        def stream(self, input: Any, config: Any = None, **kwargs: Any) -> Iterator[Any]:
            run = begin(self, config)
            chunks: Any = super().stream(input, config, **kwargs)
            if run is None:
                yield from chunks
                return
            try:
                steps.run(run.session.open_steps())
                with closing(chunks):
                    while True:
                        with run.active():
                            chunk = next(chunks, _DONE)
                        if chunk is _DONE:
                            return
                        yield chunk
            finally:
                steps.run(run.finish())

        async def astream(self, input: Any, config: Any = None, **kwargs: Any) -> AsyncIterator[Any]:
            run = begin(self, config)
            chunks: Any = super().astream(input, config, **kwargs)
            try:
                if run is not None:
                    await steps.arun(run.session.open_steps())
                while True:
                    with nullcontext() if run is None else run.active():
                        chunk = await anext(chunks, _DONE)
                    if chunk is _DONE:
                        return
                    yield chunk
            finally:
                # A loop that is shutting down closes every open generator itself, so it is let go first.
                await asyncio.sleep(0)
                if not chunks.ag_running:
                    await chunks.aclose()
                if run is not None:
                    await steps.arun(run.finish())

    return CheckedAgent


def _watch(name: str, runnable: Any) -> None:
    """Gives ancestry to the messages that a middleware's hook writes, such as a summary or an edited call."""
    if not (hasattr(runnable, "func") and hasattr(runnable, "afunc")):
        raise UnsupportedError(f"this release of LangChain does not show what {name} writes")
    if runnable.func is not None:
        runnable.func = around(runnable.func, _hook)
    if runnable.afunc is not None:
        runnable.afunc = around(runnable.afunc, _ahook)


def _hook(original: Method, state: Any, *args: Any, **kwargs: Any) -> Any:
    if (run := runs.current_run.get()) is None:
        return original(state, *args, **kwargs)
    stored = list(state["messages"])
    nodes = steps.run(run.transcript.history(stored, run.prompt))
    with run.session.inputs(nodes):
        return steps.run(_record_update(run, stored, nodes, original(state, *args, **kwargs)))


async def _ahook(original: Method, state: Any, *args: Any, **kwargs: Any) -> Any:
    if (run := runs.current_run.get()) is None:
        return await original(state, *args, **kwargs)
    stored = list(state["messages"])
    nodes = await steps.arun(run.transcript.history(stored, run.prompt))
    with run.session.inputs(nodes):
        return await steps.arun(_record_update(run, stored, nodes, await original(state, *args, **kwargs)))


def _record_update(run: runs.Run, stored: list[BaseMessage], nodes: list[str], outcome: Any) -> Steps[Any]:
    """A message that replaces others depends on those. One that is simply added depends on all that the hook saw."""
    update = outcome.update if isinstance(outcome, Command) else outcome
    if not isinstance(update, dict) or not update.get("messages"):
        return outcome
    written: Any = update["messages"]
    written = getattr(written, "value", written)  # An Overwrite holds the whole new list.
    overwrites = written is not update["messages"]
    messages = convert_to_messages(written if isinstance(written, list) else [written])
    if overwrites:
        update["messages"].value = messages
    else:
        update["messages"] = messages

    removed = {message.id for message in messages if isinstance(message, RemoveMessage)}
    messages = [message for message in messages if not isinstance(message, RemoveMessage)]
    if overwrites or REMOVE_ALL_MESSAGES in removed:
        removed = {message.id for message in stored} - {message.id for message in messages}
    replaced = [node for node, message in zip(nodes, stored, strict=True) if message.id in removed]
    before = set(nodes)
    consumed = [node for node in run.session.scope.inputs if node not in before]
    for message in messages:
        run.transcript.rewritten(message, replaced or nodes, run.agent, consumed)
    # Once this is checkpointed, only the engine can say what the new messages stand for.
    yield from run.session.flush_steps()
    return outcome
