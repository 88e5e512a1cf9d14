"""ADK's values as text that is the same after a trip through a database, since node ids are hashes of it."""

import copy
import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from google.adk.events import Event
from google.genai import types
from pydantic_core import to_jsonable_python

from forebear.message import ToolCall

# It is only given what pydantic has just copied, which has no cycles.
_encode = json.JSONEncoder(sort_keys=True, ensure_ascii=False, check_circular=False, separators=(",", ":")).encode

_CONTAINERS = frozenset({dict, list, tuple})

# What a model reads in a part, beside text, calls and their responses.
ATTACHMENTS = frozenset({"inline_data", "file_data", "executable_code", "code_execution_result"})

Fingerprint = tuple[str, object, object]
"""A part's text, and what else a model reads of its call and of its response."""


def canonical(value: object) -> str:
    if isinstance(value, Iterator):
        value = _opaque(value)  # Such as an open file in `temp:` state, which serializing would use up.
    return _encode(
        to_jsonable_python(value, exclude_none=True, bytes_mode="base64", inf_nan_mode="null", fallback=_opaque)
    )


def _opaque(value: object) -> str:
    """Leaves out the address in a default repr, which a copy would not share."""
    return repr(value).replace(f" at {id(value):#x}", "")


def value_text(value: object) -> str:
    return value if isinstance(value, str) else canonical(value)


def detach(value: Any) -> Any:
    """Copies nested dicts and lists. Anything else may be a live object, and is shared."""
    kind = type(value)
    if kind is dict:
        return {key: detach(item) if type(item) in _CONTAINERS else item for key, item in value.items()}
    if kind in _CONTAINERS:
        return kind([detach(item) if type(item) in _CONTAINERS else item for item in value])
    return value


def snapshot(result: object) -> object:
    """Copies a tool's result, which ADK would otherwise keep in the history for a later call to change."""
    try:
        return copy.deepcopy(result)
    except (TypeError, copy.Error):
        return detach(result)


def response_text(response: object) -> str:
    """A tool's return value as a model is shown it."""
    return canonical(response if isinstance(response, dict) else {"result": response})


def part_text(part: types.Part) -> str:
    """All that a part says, but for a call."""
    pieces = [part.text] if part.text else []
    if part.function_response:
        pieces.append(response_text(part.function_response.response or {}))
    if blob := part.inline_data:
        pieces.append(f"[{blob.mime_type} sha256:{hashlib.sha256(blob.data or b'').hexdigest()}]")
    if file := part.file_data:
        pieces.append(f"[{file.mime_type} {file.file_uri}]")
    pieces += map(canonical, filter(None, (part.executable_code, part.code_execution_result)))
    return "\n".join(pieces)


def fingerprint(part: types.Part) -> Fingerprint:
    """Leaves out call ids and thought flags, which ADK itself strips from requests."""
    call, response = part.function_call, part.function_response
    return (
        part_text(part),
        call and (call.name, canonical(call.args or {})),
        response and (response.name, canonical(response.parts) if response.parts else ""),
    )


def fingerprints(content: types.Content | None) -> list[Fingerprint]:
    return [fingerprint(part) for part in parts_of(content)]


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
