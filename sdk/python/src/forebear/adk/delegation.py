"""One agent as another's tool. The child's input depends on the call, and the result on the reply that is returned."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from google.adk.agents import BaseAgent
from google.adk.agents.context import Context
from google.adk.events import Event
from google.adk.tools.agent_tool import AgentTool, _SingleTurnAgentTool, _TaskAgentTool

from forebear.adk.contexts import StateView
from forebear.adk.labels import Nodes
from forebear.adk.step import Step
from forebear.adk.turn import Turn

if TYPE_CHECKING:
    from forebear.adk.tools import ToolUse

RUN_METHODS = (AgentTool.run_async, _SingleTurnAgentTool.run_async, _TaskAgentTool.run_async)


@dataclass
class Delegation:
    """Left on the parent's step for the child's runner or node to fill in."""

    agent: BaseAgent
    turn: Turn | None = None
    reply: Nodes = ()
    succeeded: bool = False

    def hear(self, turn: Turn, event: Event) -> None:
        """Follows an AgentTool's child, whose last event with content is the one returned."""
        if event.partial:
            return
        if event.content:
            self.reply = turn.conversation.nodes_of(event)
            self.succeeded = not (event.get_function_calls() or turn.faked.intersection(self.reply))
        if event.error_code or event.error_message:
            self.succeeded = False


async def run_agent_tool(use: ToolUse, tool: AgentTool, args: dict[str, Any], context: Context) -> Any:
    if isinstance(tool, _TaskAgentTool):
        return None  # It does nothing: the task is started as a node, and checked there.
    pinned = copy.copy(tool)
    child = Delegation(pinned.agent)
    forwarded: dict[str, Any] = {}
    steps: list[Step] = []

    async def body(step: Step) -> tuple[Any, bool]:
        if tool.agent is not pinned.agent:
            use.turn.refuse(f"the agent behind {tool.name!r} was swapped while its call was being checked")
        step.delegation = child
        steps.append(step)
        # Copying state for the child reads none of it: each key is consumed by whoever reads it there.
        view = StateView(context, dict(step.invocation.session.state), forwarded)
        result = await pinned.run_async(
            args=args, tool_context=context if isinstance(tool, _SingleTurnAgentTool) else view
        )
        step.scope.consume(*child.reply)
        return result, not child.succeeded

    result = await use.run(args, context, body)
    for key, value in forwarded.items():
        by_child = child.turn and child.turn.state.was_written(key)
        steps[0].write(key, value, (child.turn.state.producer(key, value),) if child.turn and by_child else use.latest)
    return result
