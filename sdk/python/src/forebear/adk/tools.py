"""Checks each tool just before it runs, and records what it returned."""

import copy
import functools
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from google.adk.agents.context import Context
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.transfer_to_agent_tool import transfer_to_agent
from google.genai import types
from pydantic import BaseModel

from forebear import threads
from forebear.adk import delegation, preflight, spans
from forebear.adk.content import as_response, response_text, unsorted
from forebear.adk.contexts import ContextView, original
from forebear.adk.conversation import result_id
from forebear.adk.copies import private_copy, snapshot
from forebear.adk.fingerprint import Fingerprint
from forebear.adk.labels import Nodes
from forebear.adk.step import Step, authorize
from forebear.adk.turn import Actor, Turn
from forebear.call import Call
from forebear.message import Message
from forebear.scope import Scope
from forebear.steps import arun
from forebear.values import is_error

# Runs a tool on its arguments, and says whether it failed in a way that its return value does not show.
Body = Callable[[Step], Awaitable[tuple[Any, bool]]]

_GUARD = "_forebear_use"

_function_signature = functools.lru_cache(1024)(inspect.signature)


class ToolUse:
    """One call, from the message that asked for it to the response that the model is shown."""

    def __init__(self, turn: Turn, tool: str, key: str, scope: Scope, place: int = 0) -> None:
        self.turn = turn
        self.tool = tool
        self.key = key
        self.scope = scope
        """What the arguments were computed from."""
        self.place = place
        self.args: dict[str, Any] = {}
        self.response: object = None
        self.call: Call | None = None
        self.latest: Nodes = ()
        """The node of the response so far."""
        self._returned: dict[bytes, str] = {}  # The node of what the tool returned, by its JSON.

    async def check(self, args: object) -> Call:
        self.call = await authorize(self.turn, self.tool, args, self.scope.inputs, self.scope)
        if not self.call.allowed:
            spans.answered(self.record(self.call, blocked(self.call), failed=True), "blocked")
        return self.call

    async def run(self, args: object, context: Context, body: Body) -> Any:
        call = await self.check(args)
        if not call.allowed:
            return blocked(call)
        step = Step(self.turn, context._invocation_context, call.scope, context, self.place)
        return await self.run_allowed(call, step, body)

    async def run_allowed(self, call: Call, step: Step, body: Body) -> Any:
        step.call = call
        try:
            with step.running(), threads.watching(self.tool):
                result, failed = await body(step)
            result, failed = snapshot(result), failed or is_error(result)
            call.scope.consume(*step.scope.inputs)
            node = await arun(call.offer_result(response_text(result), error=failed, key=self.key))
            self._returned[unsorted(as_response(result))] = node
        except Exception as error:
            self.latest = (call.record_result(_failure(error), error=True, inputs=step.scope.inputs),)
            spans.answered(self.latest[0], "raised")
            raise
        self._note(call, node, failed)
        spans.answered(node, "failed" if failed else "succeeded")
        step.commit(node)
        transfer = await step.check_transfer(node)
        return blocked(transfer) if transfer else result

    def record(self, call: Call, result: object, *, failed: bool, inputs: Nodes = ()) -> str:
        node = call.record_result(response_text(result), error=failed, key=self.key, inputs=inputs)
        self._note(call, node, failed)
        return node

    def _note(self, call: Call, node: str, failed: bool) -> None:
        self.latest = (node,)
        if failed or not self.turn.faked.isdisjoint(call.inputs):
            self.turn.faked.add(node)

    def unchanged(self, said: Fingerprint) -> str | None:
        """What `respond` gives for a part that says just what the tool returned, without writing that out again."""
        node = None if said.text or said.attachments else self._returned.get(said.response)
        if node:
            self.latest = (node,)
        return node

    def respond(self, text: str, reads: Nodes) -> str:
        """Returns a response's node. It is the one that the tool recorded if it says the same, or else no evidence."""
        node = result_id(self.key, text)
        if not self.turn.session.has(node):
            message = Message(
                "tool",
                text,
                key=self.key,
                agent=self.scope.agent,
                tool=self.tool,
                args=self.call.args_json if self.call else self.args,
                error=True,
                metadata={"kind": "derived"},
            )
            self.turn.session.add(message, (*self.scope.inputs, *self.latest, *reads))
            self.turn.faked.add(node)
        self.latest = (node,)
        return node


def blocked(call: Call) -> dict[str, Any]:
    return {"error": call.blocked_text}


def _failure(error: Exception) -> dict[str, str]:
    return {"error": f"{type(error).__name__}: {error}"}


def expect(turn: Turn, actor: Actor, branch: str | None, calls: list[types.FunctionCall]) -> None:
    """Puts a guard on each tool that a message calls, in the table from which ADK is about to dispatch."""
    if len({call.id for call in calls}) < len(calls):
        turn.refuse("two calls with one id in a model's message")
    for place, call in enumerate(calls):
        name, where = call.name or "", (branch, call.id or "")
        asked = turn.conversation.calls[where]
        turn.uses[where] = ToolUse(turn, name, asked.key, Scope(turn.session, asked.message, actor.agent.name), place)
        turn.uses[where].args = call.args or {}
        turn.unanswered[where] = name
    if actor.prompt and (request := actor.prompt.request()):
        guard_unanswered(turn, branch, request.tools_dict)


def guard_unanswered(turn: Turn, branch: str | None, table: dict[str, BaseTool]) -> None:
    """Needed for each new table too, since ADK can come back to a call that it skipped."""
    for (where, _), name in turn.unanswered.items():
        if where == branch and name in table and _GUARD not in vars(table[name]):
            table[name] = guard(turn, table[name])


def use_of(turn: Turn, tool: BaseTool, context: Context) -> ToolUse:
    use: ToolUse | None = vars(tool).get(_GUARD)
    use = use or turn.uses.get((context._invocation_context.branch, context.function_call_id or ""))
    # ADK stands a bare BaseTool, which never runs, in for a name that it does not know.
    if use is None or not (_GUARD in vars(tool) or type(tool) is BaseTool):
        turn.refuse(f"a call of {tool.name!r} that ADK dispatched by an unchecked route")
    return use


def guard(turn: Turn, tool: BaseTool, use: ToolUse | None = None) -> BaseTool:
    """Returns a copy of the tool, of the same class for whoever inspects it, that checks before it runs."""
    if path := preflight.unsupported_tool(tool):
        turn.refuse(path)
    guarded = copy.copy(tool)

    async def run_async(*, args: dict[str, Any], tool_context: Context) -> Any:
        context = original(tool_context)
        this = use_of(turn, guarded, context)
        if isinstance(tool, FunctionTool):
            return await _run_function(this, tool, args, context)
        private = private_copy(args)
        if isinstance(tool, AgentTool):
            return await delegation.run_agent_tool(this, tool, private, context)

        async def body(step: Step) -> tuple[Any, bool]:
            result = await tool.run_async(args=private, tool_context=ContextView(step))
            return result, tool.is_long_running or _is_mcp_error(result)

        result = await this.run(private, context, body)
        if tool.name == "set_model_response":
            # ADK repeats this result as the agent's reply.
            turn.actor(context._invocation_context).draft = this.latest
        return result

    vars(guarded).update({"run_async": run_async, _GUARD: use})
    return guarded


async def _run_function(use: ToolUse, tool: FunctionTool, args: dict[str, Any], context: Context) -> Any:
    """Lets ADK convert and filter the arguments, and steps in where it would call the function."""
    prepared = copy.copy(tool)

    async def invoke(function: Callable[..., Any], given: dict[str, Any]) -> Any:
        injected = [name for name, value in given.items() if value is context]
        private = {name: private_copy(value) for name, value in given.items() if name not in injected}
        private |= _defaults(function, given)

        async def body(step: Step) -> tuple[Any, bool]:
            view = dict.fromkeys(injected, ContextView(step)) if injected else {}
            result = await tool._invoke_callable(function, private | view)
            if function is transfer_to_agent:
                use.turn.allowed_transfers.add((step.invocation.branch, private["agent_name"]))
            # A long-running tool has only started its work.
            return result, tool.is_long_running

        return await use.run(private, context, body)

    vars(prepared)["_invoke_callable"] = invoke
    return await prepared.run_async(args=args, tool_context=context)


def _defaults(function: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    defaults = {}
    with suppress(ValueError, TypeError):  # Some built-in functions have no signature.
        signature = _function_signature if inspect.isfunction(function) else inspect.signature
        for name, parameter in signature(function).parameters.items():
            if name not in given and parameter.default is not parameter.empty:
                mutable = isinstance(parameter.default, dict | list | set | BaseModel)
                defaults[name] = private_copy(parameter.default) if mutable else parameter.default
    return defaults


def _is_mcp_error(result: object) -> bool:
    return isinstance(result, dict) and bool(result.get("isError") or result.get("is_error"))
