"""The time that the OpenHands adapter adds to a step: the analyzer's dry run, and the check before the tool.

The plain side has an analyzer that does nothing, since OpenHands writes an extra event for any analyzer.
"""

import tempfile
from collections.abc import Callable, Sequence
from typing import Any, Self

from paired import POLICY, RESULT, STEPS, compare

# isort: split
from openhands.sdk import Action, Agent, LocalConversation, Message, Observation, ToolDefinition
from openhands.sdk.llm import MessageToolCall
from openhands.sdk.security import SecurityAnalyzerBase, SecurityRisk
from openhands.sdk.testing import TestLLM
from openhands.sdk.tool import Tool, ToolExecutor, register_tool

from forebear.openhands import ForebearSecurityAnalyzer


class Refund(Action):
    amount: int


class Refunded(Observation):
    pass


class Executor(ToolExecutor[Refund, Refunded]):
    def __call__(self, action: Refund, conversation: Any = None) -> Refunded:
        return Refunded.from_text(RESULT)


class RefundTool(ToolDefinition[Refund, Refunded]):
    @classmethod
    def create(cls, *args: Any, **kwargs: Any) -> Sequence[Self]:
        return [cls(description="Refunds an amount.", action_type=Refund, executor=Executor())]


class AlwaysLow(SecurityAnalyzerBase):
    def security_risk(self, action: Any) -> SecurityRisk:
        return SecurityRisk.LOW


def stepper(workspace: str, analyzer: SecurityAnalyzerBase) -> Callable[[], None]:
    calls = (
        MessageToolCall(id=f"c{n}", name="refund", arguments='{"amount": 5}', origin="completion") for n in range(STEPS)
    )
    llm = TestLLM.from_messages([Message(role="assistant", content=[], tool_calls=[call]) for call in calls])
    conversation = LocalConversation(Agent(llm=llm, tools=[Tool(name="refund")]), workspace, visualizer=None)
    conversation.set_security_analyzer(analyzer)
    conversation.send_message("Go")

    def step() -> None:
        with conversation.state as state:
            conversation.agent.step(conversation, state.append_event)
        assert state.events[-1].observation.text == RESULT

    return step


register_tool("refund", RefundTool)
with tempfile.TemporaryDirectory() as folder:
    compare("OpenHands", stepper(folder, AlwaysLow()), stepper(folder, ForebearSecurityAnalyzer(policy=POLICY)))
