"""A requester, a reviewer and a payer in an ADK Workflow. The payer can pay only what was approved, and only once.

The models are scripted, so this needs no key and no network. From the root of the checkout:

    pip install "./sdk/python[adk]"
    python examples/adk-payments/main.py
"""

import asyncio
from collections.abc import AsyncGenerator
from pathlib import Path

from google.adk import Workflow
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.workflow import START
from google.genai import types

import forebear

ledger: list[tuple[str, str, int]] = []


def request_payment(id: str, payee: str, amount: int) -> str:
    """Files a payment request."""
    return "filed"


def approve(id: str, payee: str, amount: int) -> str:
    """Approves a payment request."""
    return "approved"


def pay(id: str, payee: str, amount: int) -> str:
    """Pays."""
    ledger.append((id, payee, amount))
    return "paid"


class Scripted(BaseLlm):
    """Stands in for a real model, such as model="gemini-flash-latest"."""

    model: str = "scripted"
    replies: list[types.Part]

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse]:
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=1, candidates_token_count=1)
        yield LlmResponse(content=types.ModelContent(self.replies.pop(0)), usage_metadata=usage)


def calls(tool: str, *amounts: int, then: str) -> Scripted:
    invoices = [{"id": "INV-7", "payee": "Acme Paper", "amount": amount} for amount in amounts]
    parts = [types.Part.from_function_call(name=tool, args=invoice) for invoice in invoices]
    return Scripted(replies=[*parts, types.Part(text=then)])


async def main() -> None:
    requester = LlmAgent(name="requester", tools=[request_payment], model=calls("request_payment", 120, then="Filed."))
    reviewer = LlmAgent(name="reviewer", tools=[approve], model=calls("approve", 120, then="Approved."))
    # The payer tries a changed amount, then the approved one, then that one again.
    payer = LlmAgent(name="payer", tools=[pay], model=calls("pay", 1200, 120, 120, then="Finished."))
    runner = InMemoryRunner(node=Workflow(name="payments", edges=[(START, requester, reviewer, payer)]))
    conversation = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    message = types.UserContent("Pay invoice INV-7 from Acme Paper.")

    forebear.instrument(adk=True)
    with forebear.session(policy=Path(__file__).with_name("policy.dl")):
        asked = ""
        async for event in runner.run_async(user_id="user", session_id=conversation.id, new_message=message):
            for call in event.get_function_calls():
                asked = f"{event.author}: {call.name}({', '.join(map(repr, (call.args or {}).values()))})"
            for response in event.get_function_responses():
                print(asked, "->", *(response.response or {}).values())
    print("ledger:", ledger)


if __name__ == "__main__":
    asyncio.run(main())
