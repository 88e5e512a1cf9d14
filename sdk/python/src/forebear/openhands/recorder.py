"""Turns a conversation's event log into nodes.

The log is read as it grows, and from its start after a resume or a move to another branch. Node ids follow from the
events, so reading it again adds nothing to an engine that has the history, and restores it in one that does not.
"""

import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from openhands.sdk.conversation import ConversationState, EventLog
from openhands.sdk.event import (
    ActionEvent,
    AgentErrorEvent,
    Condensation,
    Event,
    LLMConvertibleEvent,
    MessageEvent,
    ObservationBaseEvent,
    ObservationEvent,
    SystemPromptEvent,
)
from openhands.sdk.io import LocalFileStore
from openhands.sdk.tool.builtins import FinishAction, ThinkAction

from forebear.call import Call
from forebear.message import UNRECORDED, Message
from forebear.openhands import events, saved
from forebear.sessions import Session
from forebear.steps import Steps

_LOST = "history that the engine no longer holds"


@dataclass
class _Plan:
    """Nodes that are not yet in the session. All of a session's conversations share it, so parents stay first."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    nodes: list[tuple[Message, Sequence[str]]] = field(default_factory=list)
    replayed: dict[str, str] = field(default_factory=dict)
    """Those that were read from the past, and so may be in the engine already, each with its conversation's root."""
    successes: dict[str, str] = field(default_factory=dict)
    """By node, the action of each success that was read from the past. `granted` counts these."""


_plans: weakref.WeakKeyDictionary[Session, _Plan] = weakref.WeakKeyDictionary()


class _Reader:
    """Follows one branch of events, and gives each the parents that it was computed from."""

    def __init__(self, agent: str, plan: _Plan, log: EventLog) -> None:
        self.agent = agent
        self.plan = plan
        self._log = log
        self.last_event = ""
        self.nodes: dict[str, str] = {}  # By event id, for the whole branch.
        self.view: dict[str, str] = {}  # The same, less what was condensed.
        self.last_turn = ""
        self.prompt: Sequence[str] = ()
        """The parents of a user message: for a sub-agent, the call that delegated to it."""
        self.prompter = ""
        """For a sub-agent, the agent whose model wrote its prompts."""
        self.nudges: set[str] = set()
        """The events that the agent's own step wrote in the user's name."""
        self.request: Sequence[str] | None = None
        """During a step, what the model was sent. A message can reach the log while the model is answering."""
        self._actions: dict[str, ActionEvent] = {}  # By event id.
        self._calls: dict[str, ActionEvent] = {}  # By the model's id for the call, which may repeat.
        self._batch: tuple[str, Sequence[str]] | None = None
        self._answer: Sequence[str] = ()  # The user's part of the next message, which quotes the agent's question.
        self._children: dict[str, _Reader] = {}

    def read(self, event: Event, calls: dict[str, Call], past: saved.Saved | None) -> None:
        """`past` is given for an event that happened before the recorder was watching."""
        self.last_event = event.id
        parents: Sequence[str]
        if isinstance(event, Condensation):
            forgotten = [node for id, node in self.view.items() if id in event.forgotten_event_ids]
            self.view = {id: node for id, node in self.view.items() if id not in event.forgotten_event_ids}
            if not event.has_summary_metadata:
                return
            event = event.summary_event
            message, parents = events.message(event, "assistant", self.agent), forgotten
        elif isinstance(event, ActionEvent):
            self._actions[event.id] = self._calls[event.tool_call_id] = event
            if self._batch is None or self._batch[0] != event.llm_response_id or self.request is not None:
                self._batch = (event.llm_response_id, self._seen())
            message, parents = events.message(event, "assistant", self.agent), self._batch[1]
            self.last_turn = message.id
        elif isinstance(event, ObservationBaseEvent):
            message, parents = self._result(event, calls, past)
        elif isinstance(event, MessageEvent) and event.llm_message.role == "assistant":
            message, parents = events.message(event, "assistant", self.agent), self._seen()
            self.last_turn, self._batch = message.id, None
        elif isinstance(event, SystemPromptEvent):
            message, parents = events.message(event, "system", self.agent), ()
        elif isinstance(event, MessageEvent):
            message, parents = self._in_users_name(event, past)
            self._batch, self._answer = None, ()
        elif isinstance(event, LLMConvertibleEvent):
            message, parents = events.message(event, "user", "").unattributed(type(event).__name__), ()
        else:
            if answer := events.answer(event):
                self._answer = (self._add(answer, self.prompt, replayed=past is not None),)
            return
        self.nodes[event.id] = self.view[event.id] = self._add(message, parents, replayed=past is not None)

    def _in_users_name(self, event: MessageEvent, past: saved.Saved | None) -> tuple[Message, Sequence[str]]:
        message = events.message(event, "user", "")
        if event.source != "user" or event.id in (self.nudges if past is None else past.nudges):
            return message.written_by(self.agent), self._seen()
        if events.is_relayed(event) and not self.prompter:
            return message.unattributed("another agent"), self.prompt
        # Anyone can begin a message like these, so they keep the parents that any other would have.
        if message.text.startswith(events.AUDIT):
            read = self._other_branches(event, replayed=past is not None)
        elif message.text.startswith(events.ANSWER):
            read = self._answer
        else:
            return message.written_by(self.prompter) if self.prompter else message, self.prompt
        return message.written_by(self.prompter or self.agent), (*self.prompt, *self._seen(), *read)

    def _other_branches(self, audit: Event, replayed: bool) -> Sequence[str]:
        """A goal's judge reads the whole log. What it found off this branch may be taint, but is no evidence here."""
        earlier = takewhile(lambda event: event.id != audit.id, self._log)
        if all(event.id in self.nodes for event in earlier if isinstance(event, LLMConvertibleEvent)):
            return ()
        return (self._add(Message("user", "", key=f"{audit.id}/branches", origin="an abandoned branch"), (), replayed),)

    def _seen(self) -> Sequence[str]:
        return tuple(self.view.values()) if self.request is None else self.request

    def _add(self, message: Message, parents: Sequence[str], replayed: bool) -> str:
        self.plan.nodes.append((message, parents))
        if replayed:
            self.plan.replayed[message.id] = next(iter(self.nodes.values()), message.id)
        return message.id

    def _result(
        self, event: ObservationBaseEvent, calls: dict[str, Call], past: saved.Saved | None
    ) -> tuple[Message, Sequence[str]]:
        action = self._actions.get(getattr(event, "action_id", "")) or self._calls.get(event.tool_call_id)
        # The error for a call that failed validation comes in the middle of its batch. Any other result ends it.
        if not (isinstance(event, AgentErrorEvent) and action is not None and action.action is None):
            self._batch = None
        shown = events.text(event)
        error = not isinstance(event, ObservationEvent) or events.failed(event.observation, shown)
        if action is None:
            return Message("tool", shown, key=event.id, tool=event.tool_name, args={}, origin=UNRECORDED), ()
        if call := calls.pop(action.id, None):
            return call.result(shown, error=error, key=event.id), call.consumed

        args = events.event_arguments(action)
        message = Message("tool", shown, key=event.id, agent=self.agent, tool=action.tool_name, args=args, error=error)
        parents = [self.nodes[action.id]]
        if past is not None:
            if not error:
                self.plan.successes[message.id] = action.id
            parents += [self._restore(source, action) for source in past.consumed.get(action.id, ())]
        elif isinstance(event, ObservationEvent) and not isinstance(action.action, FinishAction | ThinkAction):
            message = message.unattributed("a result that no checked call produced")
        return message, parents

    def _restore(self, source: saved.SubAgent | str, action: ActionEvent) -> str:
        """Returns the node for something that a past call read, from the sub-agent's own log if that still exists."""
        if isinstance(source, saved.SubAgent):
            try:
                store = LocalFileStore(source.folder)
                past = saved.read_stored(store)
                log = EventLog(store)
                branch = log.path_to_root(source.last_event)
            except OSError, KeyError, ValueError:
                pass
            else:
                child = self._children.setdefault(source.folder, _Reader(source.agent, self.plan, log))
                child.prompt, child.prompter = [self.nodes[action.id]], self.agent
                for event in branch:
                    if event.id not in child.nodes:
                        child.read(event, {}, past)
                if child.last_turn:
                    return child.last_turn
        return self._add(Message("user", "", key=f"{action.id}/lost", origin=_LOST), (), replayed=True)


class Recorder:
    """Safe for the threads that run one step's tools. Reading never waits for the engine, and committing may."""

    def __init__(self, state: ConversationState, session: Session, agent: str) -> None:
        self._state = state
        self._session = session
        self._plan = _plans.setdefault(session, _Plan())
        self._lock = self._plan.lock
        self._reader = _Reader(agent, self._plan, state.events)
        self._started = False
        self._calls: dict[str, Call] = {}

    def set_prompt(self, parents: Sequence[str], prompter: str) -> None:
        with self._lock:
            self._reader.prompt, self._reader.prompter = parents, prompter

    def note_nudge(self, event: Event) -> None:
        self._reader.nudges.add(event.id)
        saved.add_nudge(self._state, event.id)

    def begin_step(self) -> Sequence[str]:
        """Returns the nodes that the model is about to be sent."""
        with self._lock:
            request = self.view()
            self._reader.request = request
            return request

    def end_step(self) -> None:
        with self._lock:
            self.catch_up()
            self._reader.request = None

    def expect_result(self, action: ActionEvent, call: Call) -> None:
        self._calls[action.id] = call

    def view(self) -> Sequence[str]:
        with self._lock:
            self.catch_up()
            ours, shown = self._reader.view, self._state.view.events
            # The two differ only when OpenHands has dropped events to repair a malformed history.
            return tuple(ours.values() if len(ours) == len(shown) else (ours[event.id] for event in shown))

    def node(self, event: Event) -> str | None:
        with self._lock:
            self.catch_up()
            return self._reader.nodes.get(event.id)

    def answer(self) -> tuple[str, str]:
        """Returns the node of the model's last turn, and the id of the last event."""
        with self._lock:
            self.catch_up()
            return self._reader.last_turn, self._reader.last_event

    def past_successes(self) -> list[str]:
        with self._lock:
            return list(self._plan.successes.values())

    def catch_up(self) -> None:
        with self._lock:
            reader = self._reader
            if self._started and self._state.leaf_event_id == reader.last_event:
                return
            if (fresh := self._events_since(reader.last_event) if self._started else None) is not None:
                for event in fresh:
                    reader.read(event, self._calls, None)
                return
            self._reader = _Reader(reader.agent, self._plan, self._state.events)
            self._reader.prompt, self._reader.prompter = reader.prompt, reader.prompter
            past = saved.read(self._state)
            for event in self._state.active_branch():
                self._reader.read(event, self._calls, past)
            self._started = True

    def commit(self) -> Steps[None]:
        """Hands all that was read to the session."""
        self.catch_up()
        while True:
            replayed = self._plan.replayed.copy()
            held = yield from self._session.recall_steps([*replayed, *replayed.values()])
            with self._lock:
                if replayed == self._plan.replayed:
                    return self._commit(held)

    def _commit(self, held: set[str]) -> None:
        for message, parents in self._plan.nodes:
            if self._session.has(message.id):
                continue
            # An engine that knows this conversation would know a genuine result too. This one was edited or forged.
            if message.role == "tool" and not message.call and self._plan.replayed.get(message.id) in held:
                message = message.unattributed(UNRECORDED)
                self._plan.successes.pop(message.id, None)
            self._session.add(message, parents)
        self._plan.nodes.clear()
        self._plan.replayed.clear()

    def _events_since(self, last: str) -> list[Event] | None:
        """Returns None if the active branch no longer passes through that event."""
        limit = 4
        while True:
            tail = self._state.active_branch(limit)
            ids = [event.id for event in tail]
            if last in ids:
                return tail[ids.index(last) + 1 :]
            if len(tail) < limit:
                return None if last else tail
            limit *= 8
