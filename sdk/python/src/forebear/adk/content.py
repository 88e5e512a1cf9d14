"""ADK's values as text that is the same after a trip through a database, since node ids are hashes of it."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from google.adk.events import Event
from google.genai import types
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from forebear.message import ToolCall

# It is only given what pydantic has just copied, which has no cycles.
_encode = json.JSONEncoder(sort_keys=True, ensure_ascii=False, check_circular=False, separators=(",", ":")).encode

# What a model reads in a part, beside text, calls and their responses.
ATTACHMENTS = frozenset({"inline_data", "file_data", "executable_code", "code_execution_result"})


def _opaque(value: object) -> str:
    """Leaves out the address in a default repr, which a copy would not share."""
    return repr(value).replace(f" at {id(value):#x}", "")


_AS_STORED: dict[str, Any] = {"exclude_none": True, "bytes_mode": "base64", "inf_nan_mode": "null", "fallback": _opaque}


def canonical(value: object) -> str:
    if hasattr(type(value), "__next__"):
        value = _opaque(value)  # Such as an open file in `temp:` state, which serializing would use up.
    return _encode(to_jsonable_python(value, **_AS_STORED))


def unsorted(value: object) -> bytes:
    """As `canonical`, but with keys in the order that they have, which takes a seventh of the time."""
    try:
        return to_json(value, **_AS_STORED)
    except PydanticSerializationError:
        return canonical(value).encode(errors="surrogatepass")  # Such as in a file's name.


def value_text(value: object) -> str:
    return value if isinstance(value, str) else canonical(value)


def as_response(result: object) -> object:
    """A tool's return value as a model is shown it."""
    return result if isinstance(result, dict) else {"result": result}


def response_text(result: object) -> str:
    return canonical(as_response(result))


def part_text(part: types.Part) -> str:
    """All that a part says, but for a call."""
    pieces = [part.text] if part.text else []
    if part.function_response:
        pieces.append(response_text(part.function_response.response or {}))
    return "\n".join(pieces + attachment_texts(part))


def attachment_texts(part: types.Part) -> list[str]:
    pieces = []
    if blob := part.inline_data:
        pieces.append(f"[{blob.mime_type} sha256:{hashlib.sha256(blob.data or b'').hexdigest()}]")
    if file := part.file_data:
        pieces.append(f"[{file.mime_type} {file.file_uri}]")
    pieces += map(canonical, filter(None, (part.executable_code, part.code_execution_result)))
    return pieces


def parts_of(content: types.Content | None) -> list[types.Part]:
    return (content and content.parts) or []


def text_of(parts: Iterable[types.Part]) -> str:
    return "\n".join(filter(None, map(part_text, parts)))


def calls_of(parts: Iterable[types.Part]) -> list[ToolCall]:
    calls = filter(None, (part.function_call for part in parts))
    return [ToolCall(call.id or "", call.name or "", canonical(call.args or {})) for call in calls]


def content_of(event: Event) -> types.Content | None:
    """What the event contributes to a request."""
    return event.actions.compaction.compacted_content if event.actions.compaction else event.content


def set_content(event: Event, content: types.Content) -> None:
    if event.actions.compaction:
        event.actions.compaction.compacted_content = content
    else:
        event.content = content
