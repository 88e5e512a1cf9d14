"""Which node produced the value under each key of session state."""

from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from google.adk.sessions import BaseSessionService, State

from forebear.adk.content import canonical, value_text
from forebear.adk.copies import detach
from forebear.adk.labels import Nodes
from forebear.message import Message
from forebear.scope import Scope
from forebear.sessions import Session

Refuse = Callable[[str], NoReturn]


def state_message(event_id: str | None, key: str, value: object, agent: str = "") -> Message:
    return Message(
        "assistant",
        value_text(value),
        key=event_id and f"{event_id}/state/{key}",
        agent=agent,
        metadata={"kind": "state", "key": key},
    )


@dataclass(slots=True)
class Version:
    """One value that a key has had. It has a node from when it is first read or stored."""

    json: str
    node: str | None = None
    inputs: Nodes = ()
    agent: str = ""
    origin: str = ""
    """Set if it has no known producer."""

    @property
    def sources(self) -> Nodes:
        return (self.node,) if self.node else self.inputs


# `app:` and `user:` keys outlive conversations and Forebear sessions: by service and scope, who last stored each.
_Shared = dict[str, tuple[str, Version]]
_shared: WeakKeyDictionary[BaseSessionService, dict[tuple[str, ...], _Shared]] = WeakKeyDictionary()


class StoredState:
    """The versions that the session service holds for one conversation."""

    def __init__(self, session_id: str, service: BaseSessionService, app: str, user: str) -> None:
        scopes = _shared.setdefault(service, {})
        self._session_id = session_id
        self._own: dict[str, Version] = {}
        self._scopes = {
            State.APP_PREFIX: scopes.setdefault((app,), {}),
            State.USER_PREFIX: scopes.setdefault((app, user), {}),
        }

    def store(self, key: str, version: Version) -> None:
        if not key.startswith(State.TEMP_PREFIX):
            self._own[key] = version
        if (scope := self._scope(key)) is not None:
            scope[key] = (self._session_id, version)

    def restore(self, key: str, json: str, node: str | None, *, newest: bool) -> None:
        """Notes a write found in stored history. Unless it is the `newest`, another conversation's may be later."""
        version = Version(json, node, origin="" if node else "outside")
        self._own[key] = version
        if newest:
            self.store(key, version)

    async def snapshot(self, session: Session) -> dict[str, Version]:
        shared = [item for scope in self._scopes.values() for item in list(scope.items())]
        held = await session.arecall(v.node for _, (writer, v) in shared if writer == session.id and v.node)
        versions = dict(self._own)
        for key, (_, version) in shared:
            elsewhere = Version(version.json, origin=version.origin or "another session")
            versions[key] = version if version.node in held else elsewhere
        return versions

    def _scope(self, key: str) -> _Shared | None:
        return self._scopes.get(key[: key.find(":") + 1])


class TurnState:
    """The versions of one turn. A read takes the newest that equals the value it finds."""

    def __init__(self, session: Session, stored: StoredState, refuse: Refuse) -> None:
        self.parent: TurnState | None = None
        """The turn whose state this one's is a copy of."""
        self._session = session
        self._stored = stored
        self._refuse = refuse
        self._versions: dict[str, list[Version]] = {}
        self._used: set[str] = set()
        # Writes on their way to an event, by branch and key, then by the place of the writing call in its batch.
        self._unstored: dict[tuple[str | None, str], dict[int, Version]] = {}

    async def load(self) -> None:
        self._versions = {key: [version] for key, version in (await self._stored.snapshot(self._session)).items()}

    def producer(self, key: str, value: object) -> str:
        json = canonical(value)
        version = next((v for v in reversed(self._versions.get(key, ())) if v.json == json), None)
        if version is None:
            if key in self._used:
                self._refuse(f"state[{key!r}] was changed by code that Forebear does not observe")
            if self.parent:
                return self.parent.producer(key, value)
            version = self._add(key, Version(json, origin="outside"))
        self._used.add(key)
        if version.node is None:
            message = state_message(None, key, value, version.agent)
            if version.origin:
                name = f"{version.origin}/state/{key}"
                message = Message("assistant", message.text, key=name, origin=version.origin, metadata=message.metadata)
            version.node = self._session.add(message, version.inputs)
        return version.node

    def absence(self, key: str) -> str:
        metadata = {"kind": "state", "key": key, "absent": True}
        return self._session.add(Message("system", "", key=f"absent/state/{key}", metadata=metadata))

    def was_written(self, key: str) -> bool:
        return key in self._versions

    def write(self, key: str, value: object, inputs: Nodes, agent: str, branch: str | None, place: int = 0) -> None:
        version = self._add(key, Version(canonical(value), inputs=inputs, agent=agent))
        self._unstored.setdefault((branch, key), {})[place] = version

    def claim(self, key: str, value: object, branch: str | None) -> list[Version]:
        """Returns the writes that an event's value for a key was made of."""
        json = canonical(value)
        writes = [version for _, version in sorted(self._unstored.pop((branch, key), {}).items())]
        if not writes:
            # The events of one streamed reply all repeat its callbacks' writes.
            return [v for v in self._versions.get(key, ()) if v.json == json and key in self._used][-1:]
        if len(writes) > 1 and isinstance(value, dict) and writes[-1].json != json:
            return writes  # ADK merges the dicts that parallel calls wrote.
        return [version for version in writes if version.json == json][-1:]

    def store(self, event_id: str, key: str, value: object, inputs: Nodes, agent: str) -> None:
        node = self._session.add(state_message(event_id, key, value, agent), inputs)
        self._stored.store(key, self._add(key, Version(canonical(value), node)))

    def store_outside(self, key: str, value: object) -> None:
        self._stored.store(key, self._add(key, Version(canonical(value), origin="outside")))

    def _add(self, key: str, version: Version) -> Version:
        self._versions.setdefault(key, []).append(version)
        self._used.add(key)
        return version


@dataclass(slots=True)
class _Cell:
    value: Any
    json: str
    written_from: Nodes | None = None


class StagedState(MutableMapping[str, Any]):
    """State as one step sees it. Each read is consumed, and writes stay here until the step has succeeded."""

    def __init__(self, values: dict[str, Any], versions: TurnState, scope: Scope, require_open: Callable[[], None]):
        self._values = values
        self._versions = versions
        self._scope = scope
        self._require_open = require_open
        self._cells: dict[str, _Cell] = {}

    def __getitem__(self, key: str) -> Any:
        self._require_open()
        if key not in self._cells:
            if key not in self._values:
                self._scope.consume(self._versions.absence(key))
                raise KeyError(key)
            value = self._values[key]
            self._scope.consume(self._versions.producer(key, value))
            self._cells[key] = _Cell(detach(value), canonical(value))
        return self._cells[key].value

    def __setitem__(self, key: str, value: Any) -> None:
        self._require_open()
        self._cells[key] = _Cell(value, canonical(value), self._scope.inputs)

    def __delitem__(self, key: str) -> None:
        raise TypeError("ADK cannot remove a key from state: assign None to it")

    def __iter__(self) -> Iterator[str]:
        keys = list(self._values | self._cells)
        for key in keys:
            self[key]  # Seeing a key is a read of its presence.
        return iter(keys)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def writes(self) -> Iterator[tuple[str, Any, Nodes]]:
        """Each key that was assigned or changed in place, with its value and what had been consumed by then."""
        for key, cell in self._cells.items():
            if not isinstance(cell.value, str) and canonical(cell.value) != cell.json:
                yield key, cell.value, self._scope.inputs
            elif cell.written_from is not None:
                yield key, cell.value, cell.written_from
