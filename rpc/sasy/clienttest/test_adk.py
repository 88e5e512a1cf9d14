import asyncio
from collections.abc import AsyncGenerator

import pytest
import sasy
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types

POLICY = """
IsAuthorized(i) :- Actions(i, a), (IsTool(a, "approve"); IsTool(a, "pay")).

.decl Approved(invoice: symbol)
Approved(invoice) :-
    CurrentDepends(id), ToolResult(id, "approve", args), SentMessage(id, message),
    message.agent = "clerk", invoice = @json_get_str(args, "invoice").

// @deny_message: Nobody approved this invoice
Unauthorized(i) :- Actions(i, a), a = $CallTool("pay", args), !Approved(@json_get_str(args, "invoice")).
"""


class Scripted(BaseLlm):
    """Makes each call in turn, and keeps what the last tool returned."""

    model: str = "scripted"
    calls: list[tuple[str, str]]
    last_result: str = ""

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse]:
        self.last_result = str(llm_request.contents[-1].parts[0].function_response)
        part = types.Part(text="Done")
        if self.calls:
            tool, invoice = self.calls.pop(0)
            part = types.Part.from_function_call(name=tool, args={"invoice": invoice})
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


@pytest.mark.parametrize(("invoice", "allowed"), [("7", True), ("8", False)])
def test_a_payment_needs_its_approval(invoice: str, allowed: bool) -> None:
    sasy.instrument(adk=True)
    paid = []

    def approve(invoice: str) -> dict:
        return {"approved": invoice}

    def pay(invoice: str) -> dict:
        paid.append(invoice)
        return {"paid": invoice}

    model = Scripted(calls=[("approve", "7"), ("pay", invoice)])
    runner = InMemoryRunner(LlmAgent(name="clerk", model=model, instruction="Pay invoices.", tools=[approve, pay]))

    async def converse() -> None:
        conversation = await runner.session_service.create_session(app_name=runner.app_name, user_id="u")
        question = types.Content(role="user", parts=[types.Part(text="Pay invoice 7")])
        with sasy.session(policy=POLICY):
            async for _ in runner.run_async(user_id="u", session_id=conversation.id, new_message=question):
                pass

    asyncio.run(converse())
    assert paid == ([invoice] if allowed else [])
    assert ("[BLOCKED]" in model.last_result and "Nobody approved this invoice" in model.last_result) != allowed
