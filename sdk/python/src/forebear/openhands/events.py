"""What a policy sees of each OpenHands event."""

from openhands.sdk.conversation.goal.prompts import FOLLOWUP_PROMPT
from openhands.sdk.event import ActionEvent, Event, LLMConvertibleEvent, MessageEvent, ObservationEvent
from openhands.sdk.llm import content_to_str
from openhands.sdk.mcp.definition import MCPToolAction, MCPToolObservation
from openhands.sdk.tool import Action, Observation

from forebear.message import Message, Role, ToolCall
from forebear.values import is_error, model_fields

# How OpenHands begins a message in the user's name that holds a goal's audit, or the question that the user answers.
AUDIT = FOLLOWUP_PROMPT.partition("{")[0]
ANSWER = "[Answer to your question"


def arguments(action: Action) -> dict[str, object]:
    """Returns the validated arguments, with defaults, that the tool will be given."""
    return action.data if isinstance(action, MCPToolAction) else model_fields(action)


def event_arguments(event: ActionEvent) -> object:
    """An action that failed validation has only the model's own JSON."""
    return event.tool_call.arguments if event.action is None else arguments(event.action)


def text(event: LLMConvertibleEvent) -> str:
    """Returns what the model is shown."""
    if isinstance(event, ActionEvent):
        return "\n".join(content_to_str(event.thought))
    if isinstance(event, ObservationEvent):
        return "\n".join([observation_text(event.observation), *content_to_str(event.extended_content)])
    return "\n".join(content_to_str(event.to_llm_message().content))


def observation_text(observation: Observation) -> str:
    parts = content_to_str(observation.to_llm_content)
    # OpenHands puts a heading before an MCP result, which would keep its JSON from being read as a value.
    if isinstance(observation, MCPToolObservation) and parts[:1] == [f"[Tool '{observation.tool_name}' executed.]"]:
        del parts[0]
    return "\n".join(parts)


def failed(observation: Observation, shown: str) -> bool:
    # The terminal reports a failed or unfinished command in its exit code alone.
    return observation.is_error or bool(getattr(observation, "exit_code", 0)) or is_error(shown)


def message(event: LLMConvertibleEvent, role: Role, agent: str) -> Message:
    calls = []
    if isinstance(event, ActionEvent):
        calls = [ToolCall(event.tool_call_id, event.tool_name, event.tool_call.arguments)]
    return Message(role, text(event), key=event.id, agent=agent, calls=calls)


def is_relayed(event: MessageEvent) -> bool:
    """The user's own messages have no sender, except for the objective that opens a goal."""
    return event.sender not in (None, "goal")


def answer(event: Event) -> Message | None:
    """The option that the user picked and the words that they added, if the event answers `ask_user`."""
    if event.kind != "AskUserAnswerEvent":  # By name, as older releases lack the class.
        return None
    return Message("user", "\n".join(filter(None, map(vars(event).get, ("option_label", "text")))), key=event.id)
