"""Ancestry through artifacts.

A save stores a random token in that version's own metadata. The ids of the save's nodes are hashes of the token and
the content, so any process finds them again, concurrent saves cannot be confused, and altered content matches nothing.
"""

import secrets
from typing import Any, NoReturn

from google.adk.artifacts import BaseArtifactService
from google.genai import types

from forebear.adk.content import part_text
from forebear.adk.step import Step
from forebear.message import Message

METADATA_KEY = "forebear/1"


class ObservedArtifacts(BaseArtifactService):
    """The artifact service as one step sees it."""

    def __init__(self, step: Step, service: BaseArtifactService) -> None:
        self._step = step
        self._turn = step.turn
        self._service = service

    async def save_artifact(
        self, *, filename: str, artifact: Any, custom_metadata: dict[str, Any] | None = None, **where: Any
    ) -> int:
        step, session = self._step, self._turn.session
        step.require_open()
        part = types.Part.model_validate(artifact).model_copy(deep=True)
        if step.context is None:
            self._turn.refuse("saving an artifact from outside a tool or an agent, model or tool callback")
        if part.file_data:
            self._turn.refuse("an artifact that refers to a file elsewhere")
        if METADATA_KEY in (custom_metadata or {}):
            self._turn.refuse(f"artifact metadata with the reserved key {METADATA_KEY!r}")
        token, text, call = secrets.token_hex(16), _text(part), step.call
        about: dict[str, Any] = {"agent": step.scope.agent, "metadata": {"kind": "artifact", "name": filename}}
        if call:
            # Output of the tool, which taints a reader at once. It is no evidence, since the tool may yet fail.
            save = Message("tool", text, key=token, tool=call.tool, args=call.args_json, error=True, **about)
        else:
            save = Message("assistant", text, key=token, **about)
        session.add(save, step.scope.inputs)
        session.add(Message("assistant", filename, key=f"{token}/name", **about), step.scope.inputs)
        await self._turn.engine(session.aflush())  # No version is published before its ancestry is stored.
        metadata = {**(custom_metadata or {}), METADATA_KEY: token}
        version = await self._service.save_artifact(filename=filename, artifact=part, custom_metadata=metadata, **where)
        step.saved.append((save.id, Message("assistant", text, key=f"{token}/complete", **about)))
        return version

    async def load_artifact(self, *, filename: str, version: int | None = None, **where: Any) -> types.Part | None:
        self._step.require_open()
        # The version is fixed first, so that a save in between cannot pair one version's token with another's content.
        stored = await self._service.get_artifact_version(filename=filename, version=version, **where)
        part = stored and await self._service.load_artifact(filename=filename, version=stored.version, **where)
        if not stored or not part:
            return None
        token, text = stored.custom_metadata.get(METADATA_KEY), _text(part)
        candidates = [
            Message("assistant", text, key=f"{token}/complete"),
            Message("tool", text, key=f"{token}"),
            Message("assistant", text, key=f"{token}"),
        ]
        node = await self._consume(candidates if token else [], filename, text, f"version {stored.version}")
        return self._turn.labels.labelled(part, (node,))

    async def list_artifact_keys(self, **where: Any) -> list[str]:
        self._step.require_open()
        names = await self._service.list_artifact_keys(**where)
        for name in names:
            stored = await self._service.get_artifact_version(filename=name, **where)
            token = stored and stored.custom_metadata.get(METADATA_KEY)
            await self._consume([Message("assistant", name, key=f"{token}/name")] if token else [], name, name, "name")
        return names

    async def _consume(self, candidates: list[Message], name: str, text: str, aspect: str) -> str:
        """Consumes the first candidate that this session holds, or else the text as an unattributed value."""
        session = self._turn.session
        ids = [message.id for message in candidates]
        held = set(filter(session.has, ids)) or await self._turn.engine(session.arecall(ids))
        node = next((node for node in ids if node in held), None)
        if node is None:
            origin = "another session" if candidates else "outside"
            key, metadata = f"{origin}/artifact/{name}/{aspect}", {"kind": "artifact", "name": name}
            node = session.add(Message("assistant", text, key=key, origin=origin, metadata=metadata))
        self._step.scope.consume(node)
        return node

    async def delete_artifact(self, **where: Any) -> NoReturn:
        self._turn.refuse("deleting an artifact")

    async def list_versions(self, **where: Any) -> NoReturn:
        self._turn.refuse("reading an artifact's versions or metadata")

    async def list_artifact_versions(self, **where: Any) -> NoReturn:
        await self.list_versions()

    async def get_artifact_version(self, **where: Any) -> NoReturn:
        await self.list_versions()


def _text(part: types.Part) -> str:
    """The file service can change line endings, which must not cut an artifact off from its ancestry."""
    return part_text(part).replace("\r\n", "\n").replace("\r", "\n")
