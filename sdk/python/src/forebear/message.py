"""What is recorded: a message, and the id that it has in the graph."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

from forebear._gen.forebear.v1 import graph_pb
from forebear.values import to_lenient_json, to_text

Role = Literal["system", "user", "assistant", "tool"]

UNRECORDED = "unrecorded history"
UNNAMED_TOOL = "(unnamed)"
_LONGEST_CALL_ID = 256


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that a model asked for. `args` is an object, or a string holding one."""

    id: str
    tool: str
    args: object


@dataclass(frozen=True, slots=True)
class Message:
    """A message or a tool's result."""

    role: Role
    text: str
    _: KW_ONLY
    key: str | None = None
    """The framework's own name for the message. With one, `id` is a hash of the key, role, text and calls, so that
    another process finds the same node, and an edited message is a new one. Without, `id` is random."""
    agent: str = ""
    calls: Sequence[ToolCall] = ()
    tool: str = ""
    args: object = None
    call: str = ""
    """For a result, the id under which its call was checked, so that `granted` counts the two once."""
    error: bool = False
    origin: str = ""
    """Where a message with no known producer came from. It makes the message unattributed."""
    metadata: object = None
    id: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", secrets.token_hex(16) if self.key is None else self._digest(self.key))

    def _digest(self, key: str) -> str:
        # Stored sessions hold these ids, so this encoding must never change.
        encoded = [b"forebear/1"]
        parts = [key, self.role, self.text]
        for call in self.calls:
            parts += (call.id, call.tool, to_text(call.args))
        for part in parts:
            data = part.encode("utf-8", "surrogatepass")
            encoded += (len(data).to_bytes(8), data)
        return hashlib.sha256(b"".join(encoded)).hexdigest()[:32]

    def unattributed(self, origin: str) -> Message:
        """Returns the same message, under the same id, as one whose producer is unknown."""
        return self._same_id(replace(self, origin=origin))

    def written_by(self, agent: str) -> Message:
        """Returns the same message, under the same id, as an agent's.

        Frameworks give the user's role to summaries and to a sub-agent's prompt. A model chose those words, so they
        must not satisfy a rule that asks what the user said.
        """
        return self._same_id(replace(self, role="assistant", agent=agent)) if self.role == "user" else self

    def _same_id(self, changed: Message) -> Message:
        object.__setattr__(changed, "id", self.id)
        return changed

    def to_wire(self, inputs: graph_pb.Inputs) -> graph_pb.Event:
        return graph_pb.Event(
            id=self.id,
            role=self.role,
            agent=_utf8(self.agent),
            text=_utf8(self.text),
            inputs=inputs,
            calls=[
                # A model chose these, and must not be able to make the engine refuse the message.
                graph_pb.ToolCall(
                    id=_utf8(call.id[:_LONGEST_CALL_ID]),
                    tool=_utf8(call.tool) or UNNAMED_TOOL,
                    args_json=_utf8(to_text(call.args)),
                )
                for call in self.calls
            ],
            call=self.call,
            tool=_utf8(self.tool) or ("" if self.args is None else UNNAMED_TOOL),
            args_json="" if self.args is None else _utf8(to_text(self.args)),
            error=self.error,
            origin=self.origin,
            metadata_json="" if self.metadata is None else _utf8(to_lenient_json(self.metadata)),
        )


def _utf8(text: str) -> str:
    """Replaces lone surrogates, which a tool can read from a file name and protobuf cannot carry."""
    return text if text.isascii() else text.encode(errors="replace").decode()
