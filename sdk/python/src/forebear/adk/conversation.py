"""One ADK session as one Forebear session knows it, from turn to turn.

Nothing of Forebear's is stored in ADK's events. A node's id is a hash of the event's id and content, so a new process
computes the ids of a stored history and asks the engine which of them it holds. The rest is unattributed.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from google.adk.events import Event
from google.adk.sessions import BaseSessionService
from google.adk.sessions import Session as AdkSession
from google.genai import types

from forebear.adk.content import calls_of, canonical, content_of, part_text, parts_of, set_content, text_of
from forebear.adk.fingerprint import Fingerprint, fingerprints
from forebear.adk.labels import Labels, Nodes, label_in_place, label_of, union, with_label
from forebear.adk.state import StoredState, state_message
from forebear.call import Call
from forebear.errors import ForebearError, UnsupportedError
from forebear.message import Message, Role
from forebear.scope import current_scope
from forebear.sessions import Session

EDITED_HISTORY = "a recorded message was edited, and nothing says what its new content came from"


@dataclass(frozen=True, slots=True)
class Asked:
    """A call in a model's message."""

    key: str
    """The key of its result's node."""
    message: Nodes


def event_message(event: Event, role: Role, metadata: object = None) -> Message:
    """The node for all of an event but its function responses, which have one each."""
    parts = [part for part in parts_of(content_of(event)) if not part.function_response]
    agent = "" if event.author == "user" else event.author
    return Message(role, text_of(parts), key=event.id, agent=agent, calls=calls_of(parts), metadata=metadata)


def result_id(key: str, text: str) -> str:
    return Message("tool", text, key=key).id


def outside_message(key: str, part: types.Part, origin: str) -> Message:
    role: Role = "tool" if part.function_response else "assistant"
    name = part.function_response and part.function_response.name
    return Message(
        role,
        part_text(part),
        key=f"{origin}/{key}",
        calls=calls_of([part]),
        tool=name or "",
        args={} if name else None,
        origin=origin,
    )


class Conversation:
    def __init__(self, stored_state: StoredState) -> None:
        self.labels = Labels()
        self.stored_state = stored_state
        self.calls: dict[tuple[str | None, str], Asked] = {}
        """The newest call with each branch and id."""
        self.started_tasks: dict[str, Call] = {}
        """Delegations that were allowed and may span turns, by the key of their result."""
        self.presentations: dict[str, tuple[list[str | None], list[str]]] = {}
        """By event id, the texts in which it was last shown to another agent, and their labels."""
        self._event_labels: dict[str, list[str]] = {}
        self._event_nodes: dict[str, Nodes] = {}
        self._has_adopted = False

    def nodes_of(self, event: Event) -> Nodes:
        return self._event_nodes.get(event.id, ())

    def is_recorded(self, event: Event) -> bool:
        return event.id in self._event_labels

    def remember(self, event: Event, nodes: list[Nodes], said: list[Fingerprint] | None = None) -> None:
        """Labels the event's parts, one for each of `nodes`. `said` is their fingerprints, if the caller has them."""
        said = said or fingerprints(content_of(event))
        self._event_labels[event.id] = [self.labels.new(*pair) for pair in zip(said, nodes, strict=True)]
        self._event_nodes[event.id] = union(nodes)
        self._label(event)
        self._note_calls(event)

    async def load(self, session: Session, history: AdkSession) -> None:
        """Labels a history that the session service has just returned."""
        events = history.events
        self.labels.begin_turn()
        # The in-memory service stores labels along with events, so only what was appended by others needs a look.
        start = 0 if self._has_adopted else len(events)
        while start and not self._is_labelled(events[start - 1]):
            start -= 1
        unseen = []
        for event in events[start:]:
            labels = self._event_labels.get(event.id)
            if labels is None:
                unseen.append(event)
            elif not label_in_place(parts_of(content_of(event)), labels):
                self._label(event)
        if unseen:
            await self._adopt(session, unseen)

    async def _adopt(self, session: Session, events: list[Event]) -> None:
        appended = bool(self._event_labels)
        guesses = []
        for event in events:
            self._note_calls(event)
            guesses.append([self._possible_ids(event, part) for part in parts_of(content_of(event))])
        writes = {
            key: (state_message(event.id, key, value).id, canonical(value))
            for event in events
            for key, value in event.actions.state_delta.items()
        }
        held = await session.arecall([*union(map(union, guesses)), *(node for node, _ in writes.values())])
        for event, event_guesses in zip(events, guesses, strict=True):
            nodes: list[Nodes] = []
            for index, (part, ids) in enumerate(zip(parts_of(content_of(event)), event_guesses, strict=True)):
                found = next((node for node in ids if node in held), None)
                nodes.append((found or session.add(outside_message(f"{event.id}/{index}", part, "history")),))
            self.remember(event, nodes)
            self._has_adopted |= bool(nodes)
        for key, (node, text) in writes.items():
            self.stored_state.restore(key, text, node if node in held else None, newest=appended)

    def _possible_ids(self, event: Event, part: types.Part) -> Nodes:
        if response := part.function_response:
            asked = self.calls.get((event.branch, response.id or ""))
            return (result_id(asked.key, part_text(part)),) if asked else ()
        # A summary, and a message that one agent hands to another, are authored "user" too.
        roles: tuple[Role, ...] = ("user", "assistant") if event.author == "user" else ("assistant",)
        return tuple(event_message(event, role).id for role in roles)

    def _note_calls(self, event: Event) -> None:
        for call in event.get_function_calls():
            self.calls[event.branch, call.id or ""] = Asked(f"{event.id}/{call.id}", self.nodes_of(event))

    def _is_labelled(self, event: Event) -> bool:
        parts = parts_of(content_of(event))
        return bool(parts) and [label_of(part) for part in parts] == self._event_labels.get(event.id)

    def _label(self, event: Event) -> None:
        content, labels = content_of(event), self._event_labels[event.id]
        if len(parts_of(content)) != len(labels):
            raise UnsupportedError(EDITED_HISTORY)
        if content and labels:
            set_content(
                event,
                content.model_copy(update={"parts": list(map(with_label, parts_of(content), labels, strict=True))}),
            )


_conversations: WeakKeyDictionary[
    Session, WeakKeyDictionary[BaseSessionService, dict[tuple[str, str, str], Conversation]]
] = WeakKeyDictionary()


def node_ids(event: Event) -> Nodes:
    """Returns the nodes of an event that a Runner yielded in the current session, to pass to `forebear.consume`."""
    for known in list(_conversations.get(current_scope().session, {}).values()):
        for each in list(known.values()):
            if each.is_recorded(event):
                return each.nodes_of(event)
    raise ForebearError("the event is a streaming chunk, or was not recorded in this session")


def conversation(session: Session, service: BaseSessionService, app: str, user: str, name: str) -> Conversation:
    known = _conversations.setdefault(session, WeakKeyDictionary()).setdefault(service, {})
    if (app, user, name) not in known:
        known[app, user, name] = Conversation(StoredState(session.id, service, app, user))
    return known[app, user, name]
