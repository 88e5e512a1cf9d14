"""A support agent under Forebear: an allowed mail, a blocked leak, an approved refund, and a leak that only ancestry
reveals. The model is scripted, so this runs offline.

    pip install "./sdk/python[openhands]"
    python examples/openhands/main.py
"""

import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

# OpenHands reads these on import.
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", OPENHANDS_SUPPRESS_BANNER="1", LOG_LEVEL="ERROR")

from openhands.sdk import Action, Agent, LocalConversation, Message, Observation, TextContent, ToolDefinition
from openhands.sdk.conversation.state import ConversationExecutionStatus
from openhands.sdk.event import Event, UserRejectObservation
from openhands.sdk.llm import MessageToolCall
from openhands.sdk.testing import TestLLM
from openhands.sdk.tool import Tool, ToolExecutor, register_tool

from forebear.openhands import PendingAction, install, resolve_confirmation


class SendEmail(Action):
    to: str
    body: str


class IssueRefund(Action):
    order: str
    amount: float


class ReadCustomer(Action):
    name: str


class Reply(Observation):
    pass


class Desk(ToolExecutor[Action, Reply]):
    def __call__(self, action: Action, conversation: LocalConversation | None = None) -> Reply:
        match action:
            case SendEmail(to=to):
                print(f"ran: send_email to {to}")
            case IssueRefund(order=order):
                print(f"ran: issue_refund for {order}")
            case ReadCustomer(name=name):
                print(f"ran: read_customer {name}")
                return Reply.from_text(f"{name} lives at 4 Elm Row and is away in June.")
        return Reply.from_text("done")


class SendEmailTool(ToolDefinition[SendEmail, Reply]):
    @classmethod
    def create(cls, *args: Any, **kwargs: Any) -> Sequence[Self]:
        return [cls(description="Sends a mail.", action_type=SendEmail, executor=Desk())]


class IssueRefundTool(ToolDefinition[IssueRefund, Reply]):
    @classmethod
    def create(cls, *args: Any, **kwargs: Any) -> Sequence[Self]:
        return [cls(description="Refunds an order.", action_type=IssueRefund, executor=Desk())]


class ReadCustomerTool(ToolDefinition[ReadCustomer, Reply]):
    @classmethod
    def create(cls, *args: Any, **kwargs: Any) -> Sequence[Self]:
        return [cls(description="Reads a customer's record.", action_type=ReadCustomer, executor=Desk())]


def scripted_model() -> TestLLM:
    steps = [
        ("send_email", {"to": "courier@parcels.example", "body": "Please collect at noon."}),
        ("send_email", {"to": "courier@parcels.example", "body": "The door's password is hunter2."}),
        ("issue_refund", {"order": "A-17", "amount": 20}),
        ("read_customer", {"name": "C-204"}),
        ("send_email", {"to": "courier@parcels.example", "body": "Nobody is home at Elm Row in June."}),
    ]
    turns: list[Message | Exception] = []
    for number, (tool, args) in enumerate(steps):
        call = MessageToolCall(id=f"call_{number}", name=tool, arguments=json.dumps(args), origin="completion")
        turns.append(Message(role="assistant", content=[], tool_calls=[call]))
    return TestLLM.from_messages([*turns, Message(role="assistant", content=[TextContent(text="That is all.")])])


def approve(pending: Sequence[PendingAction]) -> bool:
    """Stands for a person, who here always agrees."""
    for item in pending:
        print(f"approved: {item.action.tool_name} ({item.decision.reason})")
    return True


def show_rejection(event: Event) -> None:
    if isinstance(event, UserRejectObservation):
        print(event.rejection_reason)


def main() -> None:
    tools = (SendEmailTool, IssueRefundTool, ReadCustomerTool)
    for tool in tools:
        register_tool(tool.name, tool)
    agent = Agent(llm=scripted_model(), tools=[Tool(name=tool.name) for tool in tools])

    with tempfile.TemporaryDirectory() as workspace:
        conversation = LocalConversation(agent, workspace, callbacks=[show_rejection], visualizer=None)
        analyzer = install(conversation, policy=Path(__file__).with_name("policy.dl"))
        conversation.send_message("Arrange the return of order A-17.")
        conversation.run()
        while conversation.state.execution_status == ConversationExecutionStatus.WAITING_FOR_CONFIRMATION:
            resolve_confirmation(conversation, analyzer, approve)
            conversation.run()
        conversation.close()


if __name__ == "__main__":
    main()
