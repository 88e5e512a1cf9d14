"""Replaces the network adapter of requests."""

import http.client
import io
from types import SimpleNamespace
from typing import Any, cast

import urllib3
from urllib3.util.request import body_to_chunks

from forebear.errors import EngineError
from forebear.http import exchange
from forebear.scope import active_session
from forebear.steps import run


def install(requests: Any) -> None:
    direct = requests.adapters.HTTPAdapter.send

    def send(adapter: Any, request: Any, stream: bool = False, timeout: Any = None, *args: Any, **kwargs: Any) -> Any:
        session = active_session()
        if session is None:
            return direct(adapter, request, stream, timeout, *args, **kwargs)
        chunks = body_to_chunks(request.body, request.method, io.DEFAULT_BUFFER_SIZE).chunks or ()
        body = b"".join(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)
        headers = [(_text(name), _text(value)) for name, value in request.headers.items()]
        with exchange.native_errors(requests.ReadTimeout, requests.ConnectionError):
            reply = run(exchange.send(session, request.method, request.url, headers, body, _read_timeout(timeout)))
        return adapter.build_response(request, _raw_response(request, reply))

    requests.adapters.HTTPAdapter.send = send


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode("latin-1")


def _read_timeout(timeout: Any) -> float | None:
    if isinstance(timeout, urllib3.Timeout):
        timeout = timeout.read_timeout
    seconds = timeout[1] if isinstance(timeout, tuple) else timeout
    return seconds if isinstance(seconds, int | float) else None


def _raw_response(request: Any, reply: exchange.Reply) -> urllib3.HTTPResponse:
    # requests takes cookies from the headers of the underlying http.client response.
    message = http.client.HTTPMessage()
    for name, value in reply.headers:
        message[name] = value
    return urllib3.HTTPResponse(
        body=cast(Any, _Body(reply)),
        headers=urllib3.HTTPHeaderDict(reply.headers),
        status=reply.status,
        reason=http.client.responses.get(reply.status, ""),
        preload_content=False,
        original_response=cast(Any, SimpleNamespace(msg=message, isclosed=lambda: True, close=reply.close)),
        request_method=request.method,
        request_url=request.url,
    )


class _Body(io.RawIOBase):
    """A reply's body as a file, each read of which returns as soon as anything has arrived."""

    def __init__(self, reply: exchange.Reply) -> None:
        self._reply = reply
        self._chunks = filter(None, reply.chunks())
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            self._unread = self._unread or memoryview(next(self._chunks, b""))
        except EngineError as error:
            raise (TimeoutError if error.code == "deadline_exceeded" else OSError)(str(error)) from error
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def close(self) -> None:
        self._reply.close()
        super().close()
