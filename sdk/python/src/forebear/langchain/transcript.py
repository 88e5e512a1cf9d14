"""Finds the node for each LangChain message, and records the messages that are new."""

import copy
import hashlib
import itertools
import operator
import uuid
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage

from forebear.call import Call
from forebear.langchain import stamps
from forebear.message import UNNAMED_TOOL, UNRECORDED, Message, Role, ToolCall
from forebear.sessions import Session
from forebear.steps import Steps
from forebear.values import is_error, to_text

# In response_metadata, which is checkpointed but not sent to a model. It keeps a summary from passing for a user's own
# words in a session that never saw it made.
_DERIVED = "forebear_derived"

_REMEMBERED_HISTORIES = 64

_content = operator.attrgetter("content")


class Prompt(NamedTuple):
    """Where a run's new user messages come from."""

    parents: Sequence[str] = ()
    author: str = ""
    """For a sub-agent, the agent whose model wrote them."""


class _Seen(NamedTuple):
    """A message as it was last seen. Middleware edits messages in place, so the id alone does not identify one."""

    content: Any
    calls: Any
    node: str
    from_user: bool


class _History(NamedTuple):
    """The stored messages that were last looked up. The next step's are usually the same objects, and a few more."""

    messages: list[BaseMessage]
    contents: list[Any]
    nodes: list[str]


class Transcript:
    """One for each session, shared by its agents and by the threads or tasks of parallel calls."""

    def __init__(self, session: Session) -> None:
        self._session: Session = weakref.proxy(session)
        self._seen: dict[str | None, _Seen] = {}
        self._histories: dict[str | None, _History] = {}  # By the first message's id.
        self._outcomes: dict[str, list[str]] = {}  # By call_key.

    def known(self, messages: Iterable[BaseMessage]) -> list[str]:
        """Returns each message's node, or "" for one that is new or changed."""
        lookup = self._seen.get
        return [
            seen[2]
            if (seen := lookup((fields := message.__dict__)["id"]))
            and seen[0] == fields["content"]
            and seen[1] == fields.get("tool_calls")
            else ""
            for message in messages
        ]

    def history(self, messages: Sequence[BaseMessage], prompt: Prompt) -> Steps[list[str]]:
        """Returns the nodes of an agent's stored messages.

        A new user message depends on `prompt`. Any other that the session lacks was not seen being made: it is
        unattributed, and is taken to depend on all before it, as in an imported chat.
        """
        if not messages:
            return []
        # This runs on every step, so each pass over the old messages is one that Python makes in C.
        last = self._histories.pop(messages[0].id, None) or _History([], [], [])
        start = len(last.nodes)
        last.messages.extend(messages[start:])
        if last.messages != messages or last.contents != list(map(_content, itertools.islice(messages, start))):
            last, start = _History(list(messages), [], []), 0
        nodes = last.nodes + self.known(messages[start:])
        yield from self._adopt(messages, nodes, start, prompt)

        last.contents.extend(copy.deepcopy(message.content) for message in messages[start:])
        self._histories[messages[0].id] = last._replace(nodes=nodes)
        for stale in list(self._histories)[:-_REMEMBERED_HISTORIES]:
            self._histories.pop(stale, None)
        return nodes

    def _adopt(self, messages: Sequence[BaseMessage], nodes: list[str], start: int, prompt: Prompt) -> Steps[None]:
        """Fills in the nodes that are missing."""
        new = {
            index: _describe(messages[index], messages[index].id or "", "", _call_answered(messages, index))
            for index in range(start, len(nodes))
            if not nodes[index]
        }
        stamps.verify((messages[index] for index in new), self._session)
        yield from self._session.recall_steps(message.id for message in new.values())
        for index, described in new.items():
            message = messages[index]
            given = described.role in ("user", "system") and not message.response_metadata.get(_DERIVED)
            if prompt.author:
                described = described.written_by(prompt.author)
            if not self._session.has(described.id):
                earlier = self._earlier_forms(message)
                if isinstance(message, ToolMessage) and (turn := turn_before(messages, index)) is not None:
                    earlier += self._outcomes.get(call_key(nodes[turn], message.tool_call_id), ())
                if given:
                    self._session.add(described, [*earlier, *prompt.parents])
                else:
                    self._session.add(described.unattributed(UNRECORDED), [*nodes[:index], *earlier, *prompt.parents])
            nodes[index] = self._remember(message, described)

    def request(self, request: ModelRequest[Any], prompt: Prompt, fixed_prompt: str | None) -> Steps[list[str]]:
        """Returns the nodes of the messages that a model is about to be sent.

        Middleware may have edited the stored messages for this request alone. An edited one depends on its original,
        and an added one, such as a summary, on those that were left out.
        """
        sent, stored = request.messages, request.state["messages"]
        nodes = yield from self.history(stored, prompt)
        left_out: list[str] = []
        if sent != stored:
            kept = {message.id for message in sent}
            left_out = [node for node, message in zip(nodes, stored, strict=True) if message.id not in kept]
            nodes = [node or self._passing(m, left_out) for node, m in zip(self.known(sent), sent, strict=True)]
        if (system := request.system_message) is None:
            return nodes
        # It goes last, so that one that changes each turn leaves the list's beginning as it was.
        return [*nodes, self._passing(system, [] if system.text == fixed_prompt else left_out)]

    def _passing(self, message: BaseMessage, left_out: list[str]) -> str:
        """Records a message that is in one request and not in the state."""
        parents = self._earlier_forms(message) or left_out
        described = _describe(message, "request/" + hashlib.sha256("".join(parents).encode()).hexdigest(), "")
        if not parents and described.role in ("assistant", "tool"):
            described = described.unattributed("middleware")
        elif parents and not self._is_users(message):
            described = described.written_by("")
        return self._session.add(described, parents)

    def made(self, message: BaseMessage, parents: Sequence[str], agent: str, call: Call | None = None) -> str:
        """Records what a model or a tool has just returned. It is a tool's result only if `call` is given."""
        # A cache or a scripted model can return one message twice, with different ancestry.
        if message.id is None or message.id in self._seen:
            message.id = str(uuid.uuid4())
        if call is None:
            described = _describe(message, message.id, agent)
        else:
            text = text_of(message)
            failed = getattr(message, "status", "") == "error" or is_error(text)
            described = call.result(text, error=failed, key=message.id)
        return self._derive(message, described, parents)

    def rewritten(self, message: BaseMessage, parents: Sequence[str], agent: str, also: Sequence[str] = ()) -> None:
        """Records what a middleware's hook put in the state. An edit has its original in place of `parents`."""
        if self.known([message])[0]:
            return
        message.id = message.id or str(uuid.uuid4())
        described = _describe(message, message.id, agent)
        self._derive(message, described, [*(self._earlier_forms(message) or parents), *also])

    def note_outcome(self, key: str, node: str) -> None:
        """Notes a call's outcome, since an outer middleware may put a message of its own in its place."""
        self._outcomes.setdefault(key, []).append(node)

    def _derive(self, message: BaseMessage, described: Message, parents: Sequence[str]) -> str:
        if described.role in ("user", "system") and not self._is_users(message):
            message.response_metadata = {**message.response_metadata, _DERIVED: True}
            described = described.written_by(described.agent)
        stamps.stamp(message, self._session)
        if not self._session.has(described.id):
            self._session.add(described, parents)
        return self._remember(message, described)

    def _is_users(self, message: BaseMessage) -> bool:
        """Whether it is an edit of a user's own message, such as a redaction, and so still the user's."""
        seen = self._seen.get(message.id)
        return seen is not None and seen.from_user

    def _earlier_forms(self, message: BaseMessage) -> list[str]:
        seen = self._seen.get(message.id)
        return [] if seen is None else [seen.node]

    def _remember(self, message: BaseMessage, described: Message) -> str:
        if message.id is not None:
            calls = copy.deepcopy(message.tool_calls) if isinstance(message, AIMessage) else None
            from_user = described.role == "user" and not message.response_metadata.get(_DERIVED)
            self._seen[message.id] = _Seen(copy.deepcopy(message.content), calls, described.id, from_user)
        return described.id


_transcripts: weakref.WeakKeyDictionary[Session, Transcript] = weakref.WeakKeyDictionary()


def transcript_of(session: Session) -> Transcript:
    return _transcripts.setdefault(session, Transcript(session))


def text_of(message: BaseMessage) -> str:
    """Returns the text, with the JSON of each block that is not text. Of an image or a file, only its digest."""
    if isinstance(message.content, str):
        return message.content
    return "\n".join(map(_block_text, message.content))


def _block_text(block: str | dict[Any, Any]) -> str:
    if isinstance(block, str):
        return block
    if block.get("type") == "text" and isinstance(block.get("text"), str):
        return str(block["text"])
    text = to_text(block)
    if block.get("type") in ("image", "image_url", "audio", "input_audio", "video", "file"):
        return f"[{block['type']} {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}]"
    return text


def _describe(message: BaseMessage, key: str, agent: str, asked: ToolCall | None = None) -> Message:
    text = text_of(message)
    if isinstance(message, ToolMessage):
        # No checked call returned this text, so it is never evidence.
        if asked is None:
            asked = ToolCall("", UNNAMED_TOOL, {})
        return Message("tool", text, key=key, agent=agent, tool=asked.tool, args=asked.args, error=True)
    if isinstance(message, AIMessage):
        return Message("assistant", text, key=key, agent=agent, calls=_calls(message))
    role: Role = "assistant"
    if isinstance(message, HumanMessage) or (isinstance(message, ChatMessage) and message.role == "user"):
        role = "user"
    elif isinstance(message, SystemMessage):
        role = "system"
    return Message(role, text, key=key, agent=agent)


def _calls(message: BaseMessage) -> list[ToolCall]:
    return [ToolCall(call["id"] or "", call["name"], call["args"]) for call in getattr(message, "tool_calls", ())]


def call_key(turn: str, call_id: str | None) -> str:
    """Names a model's call by the node of its turn too, since call ids repeat."""
    return f"{turn}/{call_id or ''}"


def turn_before(messages: Sequence[BaseMessage], index: int) -> int | None:
    return next((i for i in reversed(range(index)) if isinstance(messages[i], AIMessage)), None)


def _call_answered(messages: Sequence[BaseMessage], index: int) -> ToolCall | None:
    result = messages[index]
    if not isinstance(result, ToolMessage) or (turn := turn_before(messages, index)) is None:
        return None
    return next((call for call in _calls(messages[turn]) if call.id == result.tool_call_id), None)
