"""What a part of a message says at one moment, kept in order to tell later whether it was edited."""

import json
from typing import NamedTuple

from google.genai import types

from forebear.adk.content import attachment_texts, canonical, parts_of, unsorted


class Fingerprint(NamedTuple):
    """Leaves out call ids and thought flags, which ADK itself strips from requests."""

    text: str
    attachments: tuple[str, ...]
    call: bytes
    response: bytes
    response_envelope: tuple[str | None, str] | None

    def in_key_order(self) -> Fingerprint:
        """The form in which it is the same after a trip through a database, which may reorder an object's keys."""
        return self._replace(call=_sorted(self.call), response=_sorted(self.response))


def _sorted(text: bytes) -> bytes:
    return text and json.dumps(json.loads(text), sort_keys=True).encode()


def fingerprint(part: types.Part) -> Fingerprint:
    call, response = part.function_call, part.function_response
    return Fingerprint(
        part.text or "",
        tuple(attachment_texts(part)),
        unsorted((call.name, call.args or {})) if call else b"",
        unsorted(response.response or {}) if response else b"",
        (response.name, canonical(response.parts) if response.parts else "") if response else None,
    )


def fingerprints(content: types.Content | None) -> list[Fingerprint]:
    return [fingerprint(part) for part in parts_of(content)]
