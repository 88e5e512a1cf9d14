"""ADK's graph runtime: Workflow nodes, and the single-turn and task children that run on it."""

import secrets
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from google.adk.agents import InvocationContext, LlmAgent
from google.adk.agents.context import Context
from google.adk.events import Event
from google.adk.workflow import START, BaseNode, FunctionNode, JoinNode, Workflow

from forebear.adk import preflight, tools
from forebear.adk.content import parts_of, response_text, value_text
from forebear.adk.contexts import ContextView, StateView
from forebear.adk.copies import detach
from forebear.adk.labels import Nodes, union
from forebear.adk.step import Step
from forebear.adk.tools import ToolUse
from forebear.adk.turn import Frame, Turn, drive, standing
from forebear.errors import Blocked
from forebear.message import Message
from forebear.scope import Scope
from forebear.values import is_error

Events = AsyncGenerator[Event]
Run = Callable[..., Events]


@dataclass(frozen=True)
class Handoff:
    """A value on its way to a node."""

    value: object
    nodes: Nodes
    chosen_by: Nodes = ()
    """The decision that routed it."""
    branch: str = ""


@dataclass
class NodeRun:
    node: BaseNode
    context: Context
    given: Handoff | None
    output: Nodes = ()
    route: Nodes = ()
    # For a Workflow: what waits at each node, and each node's latest output.
    waiting: dict[str, list[Handoff]] = field(default_factory=dict)
    outputs: dict[str, Handoff] = field(default_factory=dict)

    def send(self, name: str, handoff: Handoff, route: Any) -> None:
        """Follows the Workflow as it passes on what one of its nodes produced."""
        assert isinstance(self.node, Workflow)
        self.outputs[name] = handoff
        targets = self.node.graph.get_next_pending_nodes(name, route) if self.node.graph else []
        for target in targets:
            self.waiting.setdefault(target, []).append(handoff)
        if not targets and handoff.value is not None:
            self.output = handoff.nodes

    def receive(self, turn: Turn, node: BaseNode, context: Context, value: Any) -> Handoff:
        if isinstance(node, JoinNode) and value.keys() <= self.outputs.keys():
            joined = [self.outputs[name] for name in sorted(value) if value[name] is not None or name != START.name]
            return Handoff(value, union(h.nodes for h in joined), union(h.chosen_by for h in joined))
        waiting = self.waiting.get(node.name, [])
        branch = f"{context.branch or ''}."
        found = [h for h in waiting if (not h.branch or branch.startswith(f"{h.branch}.")) and _is(node, h, value)]
        if not found:
            turn.refuse(f"Workflow node {node.name!r} got an input that was not observed, as when resuming a Workflow")
        if any(handoff != found[0] for handoff in found):
            turn.refuse(f"Workflow node {node.name!r} got the same input from several nodes at once: use a JoinNode")
        waiting.remove(found[0])
        return found[0]


def _is(node: BaseNode, handoff: Handoff, value: object) -> bool:
    """Whether the value is the one handed off, which ADK may have converted to the node's schema."""
    try:
        return handoff.value is value or bool(node._validate_input_data(handoff.value) == value)
    except ValueError:
        return False


async def run_node(at: Frame, run: Run, node: BaseNode, context: Context, value: Any) -> Events:
    turn = at.turn
    turn.require_running()
    if path := preflight.unsupported_node(node):
        turn.refuse(path)
    parent = at.node if at.node and at.node.context is context.parent_ctx and not at.step else None
    workflow = parent if parent and isinstance(parent.node, Workflow) else None
    delegation = at.step and at.step.delegation
    is_task = isinstance(node, LlmAgent) and node.mode == "task"

    this = NodeRun(node, context, None)
    task: ToolUse | None = None
    if workflow:
        this.given = workflow.receive(turn, node, context, value)
    elif at.step and delegation:
        this.given = _request(turn, value, at.step.scope, None)
    elif parent and is_task:
        task = await _check_task(turn, parent, node, context, value)
        assert task.call is not None
        if not task.call.allowed:
            # Outside the task's scope, or ADK would send the user's next message to a task that never began.
            context.isolation_scope = parent.context.isolation_scope
            yield Event(output=tools.blocked(task.call))
            return
        this.given = _request(turn, value, task.call.scope, f"{task.key}/request")
    elif at.node is None and turn.opening is not None and value is context.user_content:
        this.given = Handoff(value, turn.opening)
    if is_task and this.given and context.isolation_scope:
        turn.task_inputs[context.isolation_scope] = this.given.nodes

    if isinstance(node, Workflow) and this.given:
        this.send(START.name, Handoff(value, this.given.nodes, this.given.chosen_by), None)
    if isinstance(node, FunctionNode):
        events = _run_function(turn, this, run, node, value)
    elif isinstance(node, preflight.ToolNode):
        events = _run_tool(turn, this, run, node, value)
    else:
        events = run(node, ctx=context, node_input=value)
    async with aclosing(drive(events, standing(Frame(turn, this), Scope(turn.session)))) as driven:
        async for event in driven:
            yield event
            # By now the runner has recorded it.
            if nodes := turn.conversation.nodes_of(event):
                if event.output is not None or event.node_info.message_as_output:
                    this.output = nodes
                if event.actions.route is not None:
                    this.route = nodes

    if isinstance(node, JoinNode) and this.given:
        this.output, this.route = this.given.nodes, this.given.chosen_by
    finished = context.output is not None and not context.interrupt_ids
    genuine = bool(this.output) and turn.faked.isdisjoint(this.output)
    if workflow:
        handoff = Handoff(context.output, this.output if finished else (), this.route, context.branch or "")
        workflow.send(node.name, handoff, context.route)
    elif delegation:
        delegation.reply = this.output
        delegation.succeeded = finished and genuine
    elif task and task.call and finished:
        response = context.output if isinstance(context.output, dict) else {"output": context.output}
        task.record(task.call, response, failed=not genuine or is_error(response), inputs=this.output)
        del turn.conversation.started_tasks[task.key]


def label_input(turn: Turn, node: NodeRun | None, invocation: InvocationContext) -> None:
    """Labels the event, authored "user" and never stored, in which ADK has just handed an agent its node's input."""
    events = invocation.session.events
    if not events or turn.conversation.is_recorded(events[-1]) or events[-1].invocation_id:
        return
    if node is None or node.given is None:
        turn.refuse("an agent's input that was not observed")
    turn.conversation.remember(events[-1], [node.given.nodes] * len(parts_of(events[-1].content)))


def _request(turn: Turn, value: object, caller: Scope, key: str | None) -> Handoff:
    text = value_text(value)
    message = Message("assistant", text, key=key, agent=caller.agent, metadata={"kind": "delegation"})
    return Handoff(value, (turn.session.add(message, caller.inputs),))


async def _check_task(turn: Turn, parent: NodeRun, node: BaseNode, context: Context, args: object) -> ToolUse:
    """A task is started again on each turn until it finishes, but is one call."""
    where = (parent.context.branch, context.isolation_scope or "")
    asked = turn.conversation.calls.get(where)
    if asked is None:
        turn.refuse(f"task agent {node.name!r} was started by no observed call")
    use = turn.uses[where] = ToolUse(turn, node.name, asked.key, Scope(turn.session, asked.message, parent.node.name))
    started = turn.conversation.started_tasks
    use.call = started.get(asked.key) or await use.check(args or {})
    if use.call.allowed:
        started[asked.key] = use.call
    return use


def _begin(turn: Turn, this: NodeRun, name: str) -> tuple[ToolUse, Step]:
    if this.given is None:
        turn.refuse(f"node {this.node.name!r} got an input that was not observed")
    scope = Scope(turn.session, (*this.given.nodes, *this.given.chosen_by), this.node.name)
    step = Step(turn, this.context._invocation_context, scope, this.context)
    return ToolUse(turn, name, secrets.token_hex(16), scope), step


async def _run_function(turn: Turn, this: NodeRun, run: Run, node: FunctionNode, value: Any) -> Events:
    """Checks a function under its node's name, as a tool whose arguments are what ADK binds for it."""
    use, step = _begin(turn, this, node.name)
    view, value = ContextView(step), detach(value)
    bound = node._bind_parameters(view, node._validate_input_data(value))
    call = await use.check({name: argument for name, argument in bound.items() if argument is not view})
    if not call.allowed:
        raise turn.stop(Blocked(call.tool, call.decision))
    events: list[Event] = []

    async def body(step: Step) -> tuple[Any, bool]:
        events.extend([event async for event in run(node, ctx=view, node_input=value)])
        outputs = [event.output for event in events if event.output is not None]
        return outputs[-1] if outputs else this.context.output, False

    await use.run_allowed(call, step, body)
    for event in events:
        if event.long_running_tool_ids or event.get_function_calls() or event.get_function_responses():
            turn.refuse(f"a request for input, or a tool call, made by Workflow function {node.name!r}")
        for key, written in event.actions.state_delta.items():
            if key not in this.context.actions.state_delta:
                turn.state.write(key, written, use.latest, node.name, this.context.branch)
        turn.event_inputs[event.id] = use.latest
        yield event
    this.output = use.latest
    this.route = use.latest if this.context.route is not None else ()


async def _run_tool(turn: Turn, this: NodeRun, run: Run, node: Any, value: Any) -> Events:
    use, binding = _begin(turn, this, node.tool.name)
    guarded = node.model_copy(update={"tool": tools.guard(turn, node.tool, use)})
    # ADK fills missing arguments from state, and those reads belong to the call.
    view = StateView(this.context, binding.state, {})
    events = [event async for event in run(guarded, ctx=view, node_input=value)]
    if use.call and not use.call.allowed:
        raise turn.stop(Blocked(use.call.tool, use.call.decision))
    for event in events:
        if event.output is not None:
            use.respond(response_text(event.output), ())
        yield event
    this.output = use.latest
    this.route = use.latest if this.context.route is not None else ()
