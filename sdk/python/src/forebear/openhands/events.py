"""What a policy sees of each OpenHands event."""

from openhands.sdk.event import ActionEvent, LLMConvertibleEvent, ObservationEvent
from openhands.sdk.llm import content_to_str
from openhands.sdk.mcp.definition import MCPToolAction, MCPToolObservation
from openhands.sdk.tool import Action, Observation

from forebear.message import Message, Role, ToolCall
from forebear.values import is_error, model_fields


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
