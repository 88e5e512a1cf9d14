"""Proves, on the installed ADK, that the hooks stop what is denied and see what is read.

It runs real agents on scripted models. Its session answers by itself, so that it needs no engine and leaves no record.
"""

import asyncio
import logging
import warnings
from collections.abc import AsyncGenerator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types
from opentelemetry import trace

from forebear.call import Call
from forebear.decision import Decision
from forebear.message import Message
from forebear.scope import Scope
from forebear.sessions import Session

_TIMEOUT_SECONDS = 120

# Samplers follow the parent, so under this one the test's spans are not exported.
_UNSAMPLED = trace.NonRecordingSpan(trace.SpanContext(trace_id=1, span_id=1, is_remote=False))


class _Referee(Session):
    """Denies each call that mentions "denied"."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes: dict[str, tuple[Message, tuple[str, ...]]] = {}
        self.checks: list[tuple[str, object]] = []

    def add(self, message: Message, inputs: Iterable[str] = ()) -> str:
        self.nodes.setdefault(message.id, (message, tuple(inputs)))
        return message.id

    def has(self, node: str) -> bool:
        return node in self.nodes

    async def arecall(self, nodes: Iterable[str]) -> set[str]:
        return self.nodes.keys() & nodes

    async def aflush(self) -> None:
        return

    async def aauthorize(self, tool: str, args: object, **check: Any) -> Call:
        self.checks.append((tool, args))
        decision = Decision("deny" if "denied" in f"{tool}{args}" else "allow")
        return Call("", tool, "{}", check["inputs"], decision, Scope(self, check["inputs"], check["agent"]))

    def parents(self, text: str) -> list[str]:
        """The texts of the parents of the nodes that end with this one."""
        found = [inputs for message, inputs in self.nodes.values() if message.text.endswith(text)]
        return [self.nodes[node][0].text for inputs in found for node in inputs]


class _Script(BaseLlm):
    model: str = "self-test"
    replies: list[Any]

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse]:
        if not self.replies:
            raise AssertionError("a denied agent ran")
        reply = self.replies.pop(0)
        part = types.Part(text=reply) if isinstance(reply, str) else types.Part.from_function_call(**reply)
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


def run() -> None:
    # On a thread of its own, since the caller may be inside an event loop.
    with ThreadPoolExecutor(1) as thread, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        logger = logging.getLogger("google_adk")
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        try:
            thread.submit(asyncio.run, asyncio.wait_for(_exercise(), _TIMEOUT_SECONDS)).result()
        finally:
            logger.setLevel(level)


async def _exercise() -> None:
    ran: list[str] = []

    def act(what: str, tool_context: ToolContext, times: int = 1) -> str:
        """Acts."""
        ran.append(what)
        tool_context.state["note"] = "noted"
        return "acted"

    def agent(name: str, *replies: Any, **options: Any) -> LlmAgent:
        return LlmAgent(name=name, model=_Script(replies=list(replies)), **options)

    def call(name: str, **args: str) -> dict[str, Any]:
        return {"name": name, "args": args}

    root = agent(
        "root",
        call("act", what="denied"),
        call("act", what="allowed"),
        call("denied_tool", request="go"),
        call("denied_turn", request="go"),
        call("denied_task", request="go"),
        call("task", request="go"),
        call("transfer_to_agent", agent_name="denied_peer"),
        call("transfer_to_agent", agent_name="peer"),
        tools=[act, AgentTool(agent("denied_tool"))],
        sub_agents=[
            agent("denied_turn", mode="single_turn"),
            agent("denied_task", mode="task"),
            agent("task", call("finish_task", result="denied"), call("finish_task", result="done"), mode="task"),
            agent("denied_peer"),
            agent("peer", "goodbye", static_instruction="Be brief.", instruction="Note: {note}"),
        ],
    )
    runner = InMemoryRunner(root, app_name="forebear_self_test")
    conversation = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    message = types.Content(role="user", parts=[types.Part(text="begin")])
    referee = _Referee()
    with referee.activate(), trace.use_span(_UNSAMPLED):
        async with aclosing(runner.run_async(user_id="user", session_id=conversation.id, new_message=message)) as turn:
            events = [event async for event in turn]

    responses = [str(response.response) for event in events for response in event.get_function_responses()]
    read = referee.parents("goodbye")
    facts = {
        "a denied tool does not run, and an allowed one does": ran == ["allowed"],
        "a check sees default arguments": referee.checks[:1] == [("act", {"what": "denied", "times": 1})],
        "every denial reaches the model": sum("[BLOCKED]" in response for response in responses) == 6,
        "one agent's reply depends on what another did": '{"result":"acted"}' in read,
        "state keeps its producer": '{"result":"acted"}' in referee.parents("noted"),
        "an instruction depends on the state that it read": "noted" in referee.parents(""),
    }
    for fact, holds in facts.items():
        if not holds:
            raise AssertionError(f"could not show that {fact}")
