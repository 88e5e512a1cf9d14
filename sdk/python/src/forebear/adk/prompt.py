"""Which nodes a model request holds, from its assembly through each callback that edits it."""

import hashlib
import weakref
from collections.abc import Awaitable, Callable, Sequence
from types import FunctionType, MethodType
from typing import Any

from google.adk.agents import InvocationContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.utils.instructions_utils import inject_session_state
from google.genai import types

from forebear.adk.content import calls_of, part_text, parts_of, value_text
from forebear.adk.contexts import ReadonlyView, invocation_view
from forebear.adk.conversation import EDITED_HISTORY, outside_message
from forebear.adk.fingerprint import fingerprint, fingerprints
from forebear.adk.labels import Nodes, union, with_label
from forebear.adk.step import Step
from forebear.adk.tools import guard_unanswered
from forebear.adk.turn import Actor, Turn
from forebear.journal import History
from forebear.message import Message, ToolCall
from forebear.scope import Scope

# Declaring a bare function runs none of the application's code.
_INERT_TOOLS = (FunctionType, MethodType)


class Prompt:
    def __init__(self, turn: Turn, actor: Actor, invocation: InvocationContext, request: LlmRequest) -> None:
        # Weakly, so that its copy of the history is freed as soon as ADK is done with it.
        self.request = weakref.ref(request)
        self._turn = turn
        self._agent = actor.agent.name
        self._series = (actor.agent.name, invocation.branch)
        self._revisions = 0
        self._explained: dict[int, types.Part] = {}
        self._reads = union([actor.instruction_reads, actor.chosen_by])
        self._instructions = actor.instructions
        actor.instruction_reads, actor.instructions = [], []
        self._given = (invocation.run_config and invocation.run_config.model_input_context) or []
        self._system_text = _system_text(request)
        self._system: Nodes = ()
        if self._system_text or self._reads:
            said = (self._system_text, self._reads)
            if said not in actor.instruction_nodes:
                actor.instruction_nodes[said] = _derive(turn, self._agent, *said, "instruction")
            self._system = (actor.instruction_nodes[said],)
        exposed = _has_request_hooks(actor, invocation)
        repeated = turn.sources.repeated(self._series, request.contents, exposed=exposed)
        history, rest = self._resolve(request, self._explain, exposed, repeated)
        # The instruction comes last, since it may change while the rest only grows.
        self.nodes = history.then(*rest, *self._system)

    def revise(self, step: Step) -> None:
        """Follows a callback. What it kept keeps its node, and what it changed depends on all that it was given."""
        request = self.request() or self._turn.refuse("a model callback that ran after its request was over")
        inputs = step.scope.inputs
        shared: list[str] = []

        def derive(part: types.Part) -> Nodes:
            # When many parts change, they share one node for the inputs, or the edges would be quadratic.
            if self._explained and not shared:
                shared.append(_derive(self._turn, self._agent, "", inputs, "callback"))
            sources = tuple(shared) or inputs
            return (_derive(self._turn, self._agent, part_text(part), sources, "callback", calls_of([part])),)

        self._revisions += 1
        history, rest = self._resolve(request, derive, exposed=True)
        if (text := _system_text(request)) != self._system_text:
            self._system_text = text
            self._system = (_derive(self._turn, self._agent, text, inputs, "callback"),) if text else ()
        self.nodes = history.then(*rest, *self._system)

    def _explain(self, part: types.Part) -> Nodes:
        """Accounts for a part that ADK added and that is in no event."""
        if self._turn.labels.knows(part):
            self._turn.refuse(EDITED_HISTORY)
        if any(fingerprint(part) == fingerprint(given) for content in self._given for given in parts_of(content)):
            node = self._turn.session.add(outside_message("model_input_context", part, "outside"))
        elif part.text and any(instruction in part.text for instruction in self._instructions if instruction):
            node = _derive(self._turn, self._agent, part.text, self._reads, "instruction")
        else:
            self._turn.refuse(f"a message of unknown origin in a request of agent {self._agent!r}")
        return (node,)

    def _resolve(
        self, request: LlmRequest, explain: Callable[[types.Part], Nodes], exposed: bool, repeated: int = 0
    ) -> tuple[History, list[str]]:
        """Labels each part that needed explaining, so that the next callback can keep it as it is."""
        labels, contents, explained = self._turn.labels, request.contents, self._explained
        explained.clear()

        def adopt(part: types.Part) -> Nodes:
            nodes = explain(part)
            if labels.knows(part) and (part.function_call or part.function_response):
                labels.accept_edit(part, nodes)  # Its arguments or response may be those of the session's own event.
                explained[id(part)] = part
            else:
                explained[id(part)] = labels.labelled(part, nodes)
            return nodes

        nodes = labels.resolve(contents, (*self._series, self._revisions), adopt, exposed=exposed, repeated=repeated)
        for index, content in enumerate(contents if explained else ()):
            if not explained.keys().isdisjoint(map(id, parts_of(content))):
                parts = [explained.get(id(part), part) for part in parts_of(content)]
                contents[index] = content.model_copy(update={"parts": parts})
        return nodes


def _has_request_hooks(actor: Actor, invocation: InvocationContext) -> bool:
    """Whether a tool or toolset had the request in hand for more than declaring itself."""
    standard = (None, BaseTool.process_llm_request, BaseToolset.process_llm_request)
    tools = [*getattr(actor.agent, "tools", ()), *(invocation.canonical_tools_cache or ())]
    return any(getattr(type(tool), "process_llm_request", None) not in standard for tool in tools)


def _system_text(request: LlmRequest) -> str:
    return value_text((request.config and request.config.system_instruction) or "")


def _derive(turn: Turn, agent: str, text: str, inputs: Nodes, kind: str, calls: Sequence[ToolCall] = ()) -> str:
    """Records text that the application put in a request. It is never a user's message or a tool's result."""
    key = f"{kind}/{agent}/{hashlib.sha256(''.join(inputs).encode()).hexdigest()}"
    return turn.session.add(Message("system", text, key=key, agent=agent, calls=calls, metadata={"kind": kind}), inputs)


async def instruction(
    turn: Turn, context: ReadonlyContext, resolve: Callable[[ReadonlyContext], Awaitable[tuple[str, bool]]]
) -> tuple[str, bool]:
    """Runs an instruction's provider or fills its template, in place of ADK, and notes what that reads."""
    invocation = context._invocation_context
    actor = turn.actor(invocation)
    step = Step(turn, invocation, Scope(turn.session, agent=actor.agent.name))
    with step.running():
        view = ReadonlyView(step)
        text, is_final = await resolve(view)
        if not isinstance(text, str):
            turn.refuse("an instruction that is not text")
        if not is_final:
            text = await inject_session_state(text, view)
    step.commit()
    actor.instruction_reads += step.reads
    actor.instructions.append(text)
    return text, True


async def declare_tools(
    turn: Turn, invocation: InvocationContext, request: LlmRequest, declare: Callable[..., Awaitable[None]]
) -> None:
    """Runs the hooks by which toolsets choose tools, and tools such as LoadArtifactsTool add to a request."""
    actor = turn.actor(invocation)
    if all(type(tool) in _INERT_TOOLS for tool in getattr(actor.agent, "tools", ())):
        await declare(invocation, request)
    else:
        await _declare_observed(turn, actor, invocation, request, declare)
    guard_unanswered(turn, invocation.branch, request.tools_dict)
    actor.instructions += getattr(request, "_dynamic_instructions", ())


async def _declare_observed(
    turn: Turn,
    actor: Actor,
    invocation: InvocationContext,
    request: LlmRequest,
    declare: Callable[..., Awaitable[None]],
) -> None:
    step = Step(turn, invocation, Scope(turn.session, agent=actor.agent.name))
    earlier = list(request.contents)
    with step.running():
        await declare(invocation_view(step), request)
    step.commit()
    added = [] if len(request.contents) == len(earlier) else _added(request.contents, earlier)
    # An artifact placed whole in the request is an input only for as long as it stays there.
    placed = union(turn.labels.nodes(part) or () for index in added for part in parts_of(request.contents[index]))
    reads = tuple(node for node in step.reads if node not in placed)
    actor.instruction_reads += reads
    for index in added:
        content = request.contents[index]
        parts = [
            part
            if turn.labels.nodes(part) is not None
            else turn.labels.labelled(part, (_derive(turn, actor.agent.name, part_text(part), reads, "instruction"),))
            for part in parts_of(content)
        ]
        request.contents[index] = content.model_copy(update={"parts": parts})


def _added(contents: list[types.Content], earlier: list[types.Content]) -> list[int]:
    known = set(map(id, earlier))
    return [index for index, content in enumerate(contents) if id(content) not in known]


def presented(turn: Turn, event: Event, presentation: Any) -> None:
    """Labels the text in which ADK shows one agent's event to another with that event's own nodes."""
    if presentation is None or presentation is event:
        return
    parts = parts_of(presentation.content)
    said = [part.text for part in parts]
    known = turn.conversation.presentations.get(event.id)
    if known is None or known[0] != said:
        nodes = union(require_nodes(turn, part) for part in parts_of(event.content))
        # The first part is ADK's preamble. Parallel results follow one to a part.
        each = [(node,) for node in nodes] if len(nodes) == len(parts) - 1 else [nodes] * (len(parts) - 1)
        labels = [turn.labels.new(*pair) for pair in zip(fingerprints(presentation.content), [(), *each], strict=True)]
        known = turn.conversation.presentations[event.id] = (said, labels)
    for index, label in enumerate(known[1]):
        if parts[index].text is None:
            parts[index] = with_label(parts[index], label)  # An attachment, which is the event's own part.
        else:
            parts[index].model_fields_set.add(label)


def require_nodes(turn: Turn, part: types.Part) -> Nodes:
    nodes = turn.labels.nodes(part)
    return turn.refuse(EDITED_HISTORY) if nodes is None else nodes
