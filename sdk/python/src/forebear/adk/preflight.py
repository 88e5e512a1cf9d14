"""Names what in a configuration cannot be observed or checked. Each function returns that name, or None."""

import functools
import inspect
from collections.abc import Iterator
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent, LoopAgent, ParallelAgent, RunConfig, SequentialAgent
from google.adk.planners import BuiltInPlanner, PlanReActPlanner
from google.adk.runners import Runner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.workflow import START, BaseNode, FunctionNode, JoinNode, Workflow
from google.adk.workflow._tool_node import _ToolNode

from forebear import http
from forebear.adk import delegation

ToolNode = _ToolNode

_STANDARD_NODES = (LlmAgent, SequentialAgent, ParallelAgent, LoopAgent, Workflow, JoinNode, FunctionNode, ToolNode)
_RUN_METHODS = ("run", "run_async", "_run_impl", "_run_async_impl", "_llm_flow")


def unsupported_run(runner: Runner, config: RunConfig | None) -> str | None:
    if runner.resumability_config and runner.resumability_config.is_resumable:
        return "a resumable App (resumability_config)"
    if runner.context_cache_config:
        return "a provider's context cache (context_cache_config)"
    if config and config.support_cfc:
        return "RunConfig.support_cfc, which calls tools over the live API"
    return next(filter(None, _survey(runner.agent, set())), None)


def _survey(node: BaseNode, seen: set[int]) -> Iterator[str | None]:
    if id(node) in seen:
        return
    seen.add(id(node))
    yield unsupported_node(node)
    children: list[BaseNode] = []
    tools = [node.tool] if isinstance(node, ToolNode) else node.tools if isinstance(node, LlmAgent) else []
    for tool in tools:
        if isinstance(tool, AgentTool):
            children.append(tool.agent)
        if isinstance(tool, BaseTool):
            yield unsupported_tool(tool)
        elif isinstance(tool, BaseNode):
            yield f"node {tool.name!r} used as a tool"
        elif callable(tool):
            yield _unsupported_function(tool)
        elif http.enabled() and hasattr(getattr(tool, "_connection_params", None), "url"):
            # Its requests leave from a task that outlives each call, so they would be checked without their inputs.
            yield "an MCP toolset over HTTP, under http=True"
    if isinstance(node, BaseAgent):
        children += node.sub_agents
        if node.parent_agent is None:
            names = [agent.name for agent in _tree(node)]
            if len(set(names)) < len(names):
                yield f"two agents named {next(name for name in names if names.count(name) > 1)!r} in one tree"
    elif isinstance(node, Workflow) and node.graph:
        children += [child for child in node.graph.nodes if child.name != START.name]
    for child in children:
        yield from _survey(child, seen)


def _tree(agent: BaseAgent) -> Iterator[BaseAgent]:
    yield agent
    for child in agent.sub_agents:
        yield from _tree(child)


def unsupported_node(node: BaseNode) -> str | None:
    kind = type(node)
    standard = next((base for base in kind.__mro__ if base in _STANDARD_NODES), None)
    if kind.__name__ == "_ParallelWorker" or vars(node).get("parallel_worker"):
        return f"parallel_worker, on {node.name!r}"
    if standard is None or _overrides(kind, standard, _RUN_METHODS):
        return f"custom or remote agent or node {node.name!r} ({kind.__name__})"
    if node.retry_config:
        return f"retry_config, on {node.name!r}"
    if isinstance(node, FunctionNode) and (node.auth_config or vars(node).get("require_confirmation")):
        return f"auth_config or require_confirmation, on {node.name!r}"
    if isinstance(node, LlmAgent):
        if node.code_executor:
            return f"code execution, by agent {node.name!r}"
        if node.planner and type(node.planner) not in (BuiltInPlanner, PlanReActPlanner):
            return f"a custom planner, on agent {node.name!r}"
        if node.static_instruction and not isinstance(node.static_instruction, str):
            return f"a static_instruction that is not text, on agent {node.name!r}"
    return None


def unsupported_tool(tool: BaseTool) -> str | None:
    if getattr(tool, "_require_confirmation", False):
        return f"require_confirmation, on tool {tool.name!r}: let the policy `ask` instead"
    overridden = f"tool {tool.name!r} ({type(tool).__name__}), which overrides how ADK runs it"
    if isinstance(tool, FunctionTool):
        methods = ("run_async", "_invoke_callable")
        if _overrides(type(tool), FunctionTool, methods) or not vars(tool).keys().isdisjoint(methods):
            return overridden
        return _unsupported_function(tool.func)
    if isinstance(tool, AgentTool) and (
        type(tool).run_async not in delegation.RUN_METHODS or "run_async" in vars(tool)
    ):
        return overridden
    return None


def _unsupported_function(function: Any) -> str | None:
    # This is asked before every call. A plain function can be a cache's key, and another callable may not.
    if (_is_plain_generator if inspect.isfunction(function) else _is_generator)(function):
        return f"streaming tool {getattr(function, '__name__', type(function).__name__)!r}, which is a generator"
    return None


def _is_generator(function: Any) -> bool:
    candidates = (inspect.unwrap(function), type(function).__call__)
    return any(inspect.isgeneratorfunction(each) or inspect.isasyncgenfunction(each) for each in candidates)


_is_plain_generator = functools.lru_cache(1024)(_is_generator)


def _overrides(kind: type, base: type, methods: tuple[str, ...]) -> bool:
    return kind is not base and any(getattr(kind, name, None) is not getattr(base, name, None) for name in methods)
