"""A conversation's tie to a session: it checks each action just before it runs, and links sub-agents to callers."""

import logging
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

from openhands.sdk import Agent, LocalConversation
from openhands.sdk.event import ActionEvent, Event, MessageEvent, UserRejectObservation
from openhands.sdk.tool import Action, Observation, ToolDefinition
from openhands.sdk.tool.builtins.finish import FinishExecutor
from openhands.sdk.tool.builtins.think import ThinkExecutor
from openhands.sdk.tool.client_tool import ClientTool

from forebear import http, threads
from forebear.approval import Approver
from forebear.call import Call
from forebear.context import variable
from forebear.decision import Decision
from forebear.errors import Blocked, ForebearError, UnsupportedError
from forebear.openhands import events, saved
from forebear.openhands.grants import GrantLog
from forebear.openhands.recorder import Recorder
from forebear.patching import holding
from forebear.scope import Scope
from forebear.sessions import Session
from forebear.steps import Steps, run

logger = logging.getLogger("forebear")

NOT_CONNECTED = Decision(
    "deny",
    ("the Forebear analyzer was restored but is not connected: call forebear.openhands.install(conversation)",),
    error="NotConnected",
)


@dataclass(eq=False)
class Running:
    """An allowed call whose tool is running."""

    binding: Binding
    action: Action
    call: Call
    answers: dict[str, saved.SubAgent | Literal["other"]] = field(default_factory=dict)
    """By node, the sub-agents' answers that the tool was given."""


current_binding: ContextVar[Binding | None] = variable("forebear_openhands_binding", default=None)
current_call: ContextVar[Running | None] = variable("forebear_openhands_call", default=None)

bindings: weakref.WeakSet[Binding] = weakref.WeakSet()


def binding_of(conversation: object) -> Binding | None:
    binding: Binding | None = getattr(conversation, "_forebear_binding", None)
    return binding


def failure(error: Exception) -> Decision:
    """Only Forebear's own messages are repeated, since any other may quote an argument."""
    name = type(error).__name__
    logger.warning("a check failed with %s, so the action was denied", name)
    cause = error if isinstance(error, ForebearError) else name
    return Decision("deny", (f"the action could not be checked: {cause}",), error=name)


class Binding:
    def __init__(
        self,
        conversation: LocalConversation,
        session: Session,
        agent: str = "agent",
        context: Mapping[str, object] | None = None,
        analyzer: object = None,
    ) -> None:
        self.conversation = conversation
        self.session = session
        self.agent = agent
        self.context = context
        self.analyzer = analyzer
        self.recorder = Recorder(conversation.state, session, agent)
        self.grants = GrantLog(conversation.state, session)
        self.approved: dict[str, Decision] = {}
        """By action id, the `ask` that a person saw and approved."""
        self.follows_session = False
        """It was bound by `instrument`, so each run is checked against the session around that run."""
        self.parent: Binding | None = None
        self._spawned_by = ""
        self._running: set[Running] = set()
        vars(conversation)["_forebear_binding"] = self
        bindings.add(self)

    def adopt(self, conversation: LocalConversation) -> Binding:
        """Puts a conversation that this one's tool or hook started under the same session."""
        running = current_call.get()
        tool = "" if running is None else running.call.tool
        name = "hook" if running is None else getattr(running.action, "subagent_type", tool)
        child = Binding(conversation, self.session, f"{self.agent}/{name}", self.context)
        child.parent, child._spawned_by, child.grants = self, tool, self.grants
        return child

    # Checking

    def evaluate(self, event: ActionEvent) -> Decision:
        """Decides as if the action were about to run, and grants nothing."""
        try:
            agent = self.conversation.agent
            tool = agent.tools_map.get(event.tool_name) if agent._initialized else None
            if event.action is not None and tool is not None and has_no_effect(tool):
                return Decision("allow")
            return run(self._authorize(event.tool_name, events.event_arguments(event), event, dry_run=True)).decision
        except Exception as error:
            return failure(error)

    def evaluate_call(self, tool: str, args: object) -> Decision:
        """Decides as if the model made this call next, and grants nothing."""
        try:
            return run(self._authorize(tool, args, None, dry_run=True)).decision
        except Exception as error:
            return failure(error)

    def execute(self, event: ActionEvent, body: Callable[[], list[Event]]) -> list[Event]:
        """Runs an action if the policy allows it now. Otherwise returns the rejection that the model is shown."""
        assert event.action is not None
        try:
            args = events.arguments(event.action)
            call = run(self._authorize(event.tool_name, args, event, approver=self._approver(event)))
            if call.allowed:
                self.grants.add(call, event.id)
        except Exception as error:
            return [rejection(event, failure(error))]
        self.recorder.expect_result(event, call)
        if not call.allowed:
            return [rejection(event, call.decision)]
        running = Running(self, event.action, call)
        try:
            with self._admitted(running):
                return body()
        finally:
            if read := [running.answers.get(node, "other") for node in call.consumed if node not in call.inputs]:
                saved.set_consumed(self.conversation.state, event.id, read)

    def execute_directly(self, tool: str, action: Action, body: Callable[[], Observation]) -> Observation:
        """Checks a call that the application or another tool makes through `execute_tool`. It is in no event."""
        _refuse_remote_agent(tool)
        caller = self.session.nested_scope()
        inputs = self.recorder.view() if caller is None else caller.inputs
        run(self._prepare())
        call = self.session.authorize(
            tool, events.arguments(action), inputs=inputs, agent=self.agent, context=self.context
        )
        scope = caller or self.session.scope
        if not call.allowed:
            raise Blocked(tool, call.decision)
        self.grants.add(call)
        with call.raising_to(scope), self._admitted(Running(self, action, call)):
            observation = body()
        shown = events.observation_text(observation)
        run(call.returned(scope, shown, error=events.failed(observation, shown)))
        return observation

    def _authorize(
        self,
        tool: str,
        args: object,
        event: ActionEvent | None,
        dry_run: bool = False,
        approver: Approver | None = None,
    ) -> Steps[Call]:
        _refuse_remote_agent(tool)
        node = None if event is None else self.recorder.node(event)
        if node is None and not dry_run:
            raise UnsupportedError("the action is not on the conversation's active branch")
        inputs = self.recorder.view() if node is None else [node]
        yield from self._prepare()
        return (
            yield from self.session.authorize_steps(
                tool, args, inputs, self.agent, self.context, dry_run=dry_run, approver=approver
            )
        )

    def _prepare(self) -> Steps[None]:
        """Gives the session all that a check must see."""
        yield from self.session.open_steps()
        yield from self.recorder.commit()
        self.grants.restore(self.recorder.past_successes)

    def _approver(self, event: ActionEvent) -> Approver | None:
        seen = self.approved.pop(event.id, None)
        # A reason that has arisen since the person looked is not one that they approved.
        return None if seen is None else lambda request: set(request.decision.reasons) <= set(seen.reasons)

    @contextmanager
    def _admitted(self, running: Running) -> Iterator[None]:
        self._running.add(running)
        try:
            with (
                holding(current_call, running),
                holding(current_binding, self),
                running.call.running(),
                threads.watching(running.call.tool),
            ):
                yield
        finally:
            self._running.discard(running)

    # Runs and steps

    @contextmanager
    def running(self) -> Iterator[None]:
        """Wraps a run. A sub-agent's prompt depends on its caller, and the caller's result on the answer."""
        self.refuse_unchecked_routes()
        caller, scope, prompt = self._caller()
        prompter = current_binding.get() or self.parent
        self.recorder.set_prompt(prompt, "" if prompter is None else prompter.agent)
        try:
            with holding(current_binding, self), holding(current_call, None), self.session.activate():
                yield
        finally:
            answer, last_event = self.recorder.answer()
            if scope is not None and answer:
                scope.consume(answer)
                if caller is not None and (folder := self.conversation.state.persistence_dir):
                    caller.answers[answer] = saved.SubAgent(agent=self.agent, folder=folder, last_event=last_event)

    def flush(self) -> Steps[None]:
        return self.session.end_turn_steps(self.recorder.commit())

    @contextmanager
    def stepping(self, on_event: Callable[[Event], None]) -> Iterator[Callable[[Event], None]]:
        """Wraps a step, and gives it the callback through which to emit its events."""

        def emit(event: Event) -> None:
            if isinstance(event, MessageEvent) and event.source == "user":
                self.recorder.note_nudge(event)
            on_event(event)

        self.refuse_unchecked_routes()
        request = self.recorder.begin_step()
        if http.enabled():
            run(self.recorder.commit())
        try:
            with holding(current_binding, self), self.session.inputs(request, agent=self.agent):
                yield emit
        finally:
            self.recorder.end_step()

    def refuse_unchecked_routes(self) -> None:
        agent = self.conversation.agent
        if not isinstance(agent, Agent):
            raise UnsupportedError(f"{type(agent).__name__} runs its tools out of Forebear's sight")
        for tool in agent.tools_map.values() if agent._initialized else ():
            if isinstance(tool, ClientTool):
                raise UnsupportedError(f"the client tool {tool.name!r} is run by a client before it can be checked")

    def _caller(self) -> tuple[Running | None, Scope | None, Sequence[str]]:
        """Returns the call that this run is part of, the scope that gets the answer, and the prompt's parents."""
        outer = current_binding.get()
        if outer is not None and outer.session is not self.session:
            raise UnsupportedError("a conversation with its own Forebear session cannot run inside another's")
        if outer is None and self.parent is not None:
            # The delegate tool runs its sub-agents on plain threads, which carry no context.
            calls = [running for running in self.parent._running.copy() if running.call.tool == self._spawned_by]
            if len(calls) != 1:
                raise UnsupportedError("a sub-agent is running outside the tool call that delegated to it")
            return calls[0], calls[0].call.scope, calls[0].call.inputs
        if outer is not None and current_call.get() is None:
            return None, None, outer.recorder.view()
        scope = self.session.nested_scope()
        return current_call.get(), scope, () if scope is None else scope.inputs


def _refuse_remote_agent(tool: str) -> None:
    if tool in ("start_child_conversation", "message_worker"):
        raise UnsupportedError(f"{tool} runs an agent in another process, out of Forebear's sight")


def rejection(event: ActionEvent, decision: Decision) -> UserRejectObservation:
    return UserRejectObservation(
        action_id=event.id,
        tool_name=event.tool_name,
        tool_call_id=event.tool_call_id,
        rejection_reason=decision.blocked_text(event.tool_name),
        rejection_source="hook",
    )


def has_no_effect(tool: ToolDefinition[Any, Any]) -> bool:
    """The stock `finish` and `think` only return their text, and OpenHands does not analyze them either."""
    return type(tool.executor) in (FinishExecutor, ThinkExecutor)
