"""Real OpenHands conversations, with a scripted model and tools that note when they run."""

import itertools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from openhands.sdk import Action, Agent, LocalConversation, Message, Observation, TextContent, ToolDefinition
from openhands.sdk.conversation.state import ConversationExecutionStatus
from openhands.sdk.event import UserRejectObservation
from openhands.sdk.event.security import SecurityAnalysisEvent
from openhands.sdk.llm import MessageToolCall
from openhands.sdk.testing import TestLLM
from openhands.sdk.tool import Tool, ToolExecutor, register_tool

import forebear
from forebear.openhands import resolve_confirmation
from forebear.openhands.binding import binding_of

ran: list[str] = []
errands: list[Callable[[], object]] = []
"""What a tool does next when its outcome is "errand"."""

_call_ids = itertools.count()


class DeskAction(Action):
    id: int = 0
    body: str = ""
    outcome: str = "ok"


class DeskObservation(Observation):
    pass


class DeskExecutor(ToolExecutor):
    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, action: DeskAction, conversation: Any = None) -> DeskObservation:
        ran.append(self.name)
        if action.outcome == "raise":
            raise ValueError("it broke")
        if action.outcome == "errand":
            errands.pop(0)()
        if action.outcome == "mail":
            conversation.execute_tool("fetch_page", DeskAction())
            conversation.execute_tool("send_email", DeskAction())
        return DeskObservation.from_text(f"{self.name} done", is_error=action.outcome == "error")


def _register(name: str) -> None:
    def create(cls: Any, *args: Any, **kwargs: Any) -> Sequence[ToolDefinition]:
        return [
            cls(description=name, action_type=DeskAction, observation_type=DeskObservation, executor=DeskExecutor(name))
        ]

    class_name = name.title().replace("_", "") + "Tool"
    namespace = {"create": classmethod(create), "__module__": __name__, "__qualname__": class_name}
    register_tool(name, type(class_name, (ToolDefinition[DeskAction, DeskObservation],), namespace))


DESK = ("fetch_page", "send_email", "approve", "pay", "refund", "wipe", "note")
for _name in DESK:
    _register(_name)


def calls(*requested: str | tuple[str, Any]) -> Message:
    """A model turn that calls each tool, given as a name or as (name, arguments)."""
    tool_calls = []
    for item in requested:
        name, args = (item, {}) if isinstance(item, str) else item
        text = args if isinstance(args, str) else json.dumps(args)
        tool_calls.append(MessageToolCall(id=f"call_{next(_call_ids)}", name=name, arguments=text, origin="completion"))
    return Message(role="assistant", content=[TextContent(text="")], tool_calls=tool_calls)


def says(text: str) -> Message:
    return Message(role="assistant", content=[TextContent(text=text)])


def agent(*turns: Message, tools: Sequence[str | Tool] = DESK, llm: Any = TestLLM, **options: Any) -> Agent:
    return Agent(
        llm=llm.from_messages([*turns, says("Done.")]),
        tools=[Tool(name=tool) if isinstance(tool, str) else tool for tool in tools],
        system_prompt="You run a help desk.",
        **options,
    )


def converse(folder: Path, agent: Any, **options: Any) -> LocalConversation:
    return LocalConversation(
        agent=agent, workspace=folder / "work", persistence_dir=folder / "saved", visualizer=None, **options
    )


def paused(conversation: LocalConversation) -> bool:
    return conversation.state.execution_status == ConversationExecutionStatus.WAITING_FOR_CONFIRMATION


def run(conversation: LocalConversation, text: str | None = "Go") -> None:
    """Runs as a careless application would, calling run() again after every pause."""
    if text is not None:
        conversation.send_message(text)
    conversation.run()
    while paused(conversation):
        conversation.run()


def run_governed(conversation: LocalConversation, analyzer: Any, approve: Any = None, **options: Any) -> list[bool]:
    conversation.send_message("Go")
    conversation.run()
    resolutions = []
    while paused(conversation):
        resolutions.append(resolve_confirmation(conversation, analyzer, approve, **options))
        conversation.run()
    return resolutions


def rejections(conversation: LocalConversation) -> list[str]:
    return [e.rejection_reason for e in conversation.state.events if isinstance(e, UserRejectObservation)]


def analyses(conversation: LocalConversation) -> list[tuple[str, dict[str, Any]]]:
    events = [e for e in conversation.state.events if isinstance(e, SecurityAnalysisEvent)]
    return [(risk.value, event.details[action]) for event in events for action, risk in event.risks.items()]


def session_of(conversation: LocalConversation) -> forebear.Session:
    return binding_of(conversation).session
