"""One HTTP request through the engine's egress, whichever library made it."""

from collections.abc import AsyncGenerator, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from forebear._gen.forebear.v1 import decision_pb, egress_pb
from forebear.approval import ApprovalRequest
from forebear.client import Client
from forebear.decision import Decision
from forebear.errors import Blocked, EngineError
from forebear.sessions import Session
from forebear.steps import Steps, Wait
from forebear.values import to_text

_TOOL = "HTTP request"


@dataclass
class Reply:
    """A response whose body is still to be read, with `chunks` after `run` and `achunks` after `arun`."""

    status: int
    headers: list[tuple[str, str]]
    _stream: _Stream

    def chunks(self) -> Generator[bytes]:
        assert self._stream.parts is not None
        for part in self._stream.parts:
            if part.part is not None and part.part.field == "body":
                yield part.part.value

    async def achunks(self) -> AsyncGenerator[bytes]:
        assert self._stream.aparts is not None
        async for part in self._stream.aparts:
            if part.part is not None and part.part.field == "body":
                yield part.part.value

    def close(self) -> None:
        if self._stream.parts is not None:
            self._stream.parts.close()

    async def aclose(self) -> None:
        if self._stream.aparts is not None:
            await self._stream.aparts.aclose()


def send(
    session: Session, method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes, timeout: float | None
) -> Steps[Reply]:
    """Raises Blocked if the request may not be sent. `timeout` is the longest silence, in seconds.

    A redirect is returned rather than followed, and the library's next hop comes through here again.
    """
    scope = session.scope
    http = decision_pb.HttpRequest(
        method=method, url=url, headers=[decision_pb.HttpHeader(name=n, value=v) for n, v in headers], body=body
    )
    request = egress_pb.SendRequest(session=session.id, http=http, inputs=session.wire_inputs(scope), agent=scope.agent)
    client = yield from session.open_steps()
    yield from session.flush_steps()

    stream = _Stream(client, request, timeout)
    decision, head = yield stream
    if decision.verdict == "ask":
        shown = to_text({"method": method, "url": url, "body": body})
        refused = yield from session.approval_steps(ApprovalRequest(session.id, scope.agent, "http", shown, decision))
        if refused is not None:
            raise Blocked(_TOOL, refused)
        decision, head = yield stream
    if not decision.allowed:
        raise Blocked(_TOOL, decision)
    if head is None:
        raise EngineError("the engine allowed the request but sent no response")
    return Reply(head.status, [(header.name, header.value) for header in head.headers], stream)


@contextmanager
def native_errors(timeout: type[Exception], unreachable: type[Exception]) -> Iterator[None]:
    """Lets the application's own retries and handlers see a network failure as they would without Forebear."""
    try:
        yield
    except EngineError as error:
        kind = {"deadline_exceeded": timeout, "unavailable": unreachable}.get(error.code)
        if kind is None:
            raise
        raise kind(str(error)) from error


class _Stream(Wait):
    """Sends the request, and reads as far as the response's head."""

    def __init__(self, client: Client, request: egress_pb.SendRequest, timeout: float | None) -> None:
        self._client, self._request, self._timeout = client, request, timeout
        self.parts: Generator[egress_pb.SendResponse] | None = None
        self.aparts: AsyncGenerator[egress_pb.SendResponse] | None = None

    def run(self) -> tuple[Decision, egress_pb.HttpResponseHead | None]:
        self.parts = self._client.send(self._request, self._timeout)
        return _opening([next(self.parts, None), next(self.parts, None)])

    async def arun(self) -> tuple[Decision, egress_pb.HttpResponseHead | None]:
        self.aparts = self._client.asend(self._request, self._timeout)
        return _opening([await anext(self.aparts, None), await anext(self.aparts, None)])


def _opening(parts: list[egress_pb.SendResponse | None]) -> tuple[Decision, egress_pb.HttpResponseHead | None]:
    decision, head = (part.part.value if part and part.part else None for part in parts)
    return (
        Decision.from_wire(decision if isinstance(decision, decision_pb.Decision) else None),
        head if isinstance(head, egress_pb.HttpResponseHead) else None,
    )
