"""The HTTP client under Connect's unary calls to an engine on this machine.

pyqwest hands each request to a thread of its own and back. With the cold caches that follow a model's turn, that takes
longer than the engine does. This writes to a socket from the calling thread. It keeps its own deadline, since Connect
would set a timer for every call, and few last long enough to need one.
"""

import asyncio
import contextvars
import os
import select
import socket
import time
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from urllib.parse import urlsplit

import httptools
from pyqwest import Headers, Response, SyncResponse

_IDLE_CONNECTIONS = 64
_READ_BYTES = 1 << 16
_AWAKE_SECONDS = 0.001


class _Reply:
    """Collects what the parser finds."""

    def __init__(self) -> None:
        self.status = 0
        """Set once the reply is whole."""
        self._headers = Headers()
        self._body: list[bytes] = []
        self.on_body = self._body.append
        self.keep_alive = False
        # Last, since it looks up the callbacks at once.
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)

    def feed(self, data: bytes) -> None:
        if not data or self._parser is None:
            raise ConnectionError("the connection was closed")
        self._parser.feed_data(data)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.add(name.decode(), value.decode())

    def on_message_complete(self) -> None:
        parser, self._parser = self._parser, None  # It refers back to this object.
        assert parser is not None
        self.keep_alive = parser.should_keep_alive()
        self.status = parser.get_status_code()

    def response[R: (Response, SyncResponse)](self, kind: type[R]) -> R:
        return kind(status=self.status, headers=self._headers, content=b"".join(self._body))


class _Pool:
    """Safe for threads and event loops. A connection returns only after a whole reply, so none is read by another."""

    def __init__(self, origin: str, timeout: float) -> None:
        self._idle: deque[socket.socket] = deque()
        self._origin = origin
        self._address = urlsplit(origin)
        self._timeout = timeout

    def __del__(self) -> None:
        self._close_idle()

    def _request(self, method: str, url: str, headers: Headers, content: bytes) -> bytes:
        fields = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        start = f"{method} {url.removeprefix(self._origin)} HTTP/1.1\r\nhost: {self._address.netloc}\r\n"
        return f"{start}content-length: {len(content)}\r\n{fields}\r\n".encode() + content

    def _take(self) -> socket.socket:
        try:
            return self._idle.pop()
        except IndexError:
            # In an empty context, or an adapter would take it for a model's own, unchecked connection.
            address = (self._address.hostname, self._address.port or 80)
            connection = contextvars.Context().run(socket.create_connection, address, self._timeout)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            connection.setblocking(False)
            return connection

    def _release(self, connection: socket.socket, reply: _Reply | None) -> None:
        if reply is None or not reply.keep_alive:
            connection.close()
            self._close_idle()  # The engine may have restarted, and the one retry must not meet another dead one.
        elif len(self._idle) < _IDLE_CONNECTIONS:
            self._idle.append(connection)
        else:
            connection.close()

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


class SyncClient(_Pool):
    def stream(self, method: str, url: str, headers: Headers, content: bytes, timeout: None) -> SyncResponse:
        connection, reply, deadline = self._take(), None, time.monotonic() + self._timeout
        try:
            connection.settimeout(self._timeout)
            # The engine says why it refuses a large request, and hangs up without reading the rest.
            with suppress(ConnectionError):
                connection.sendall(self._request(method, url, headers, content))
            reply = _Reply()
            while not reply.status:
                connection.settimeout(max(deadline - time.monotonic(), 1e-6))
                reply.feed(connection.recv(_READ_BYTES))
            return reply.response(SyncResponse)
        finally:
            self._release(connection, reply)


class _Exchange:
    """The context manager that Connect expects. One made from a generator would register with the loop each time."""

    def __init__(self, response: Awaitable[Response]) -> None:
        self._response = response

    def __aenter__(self) -> Awaitable[Response]:
        return self._response

    async def __aexit__(self, *_: object) -> None:
        pass


class Client(_Pool):
    def stream(self, method: str, url: str, headers: Headers, content: bytes) -> _Exchange:
        return _Exchange(self._exchange(self._request(method, url, headers, content)))

    async def _exchange(self, unsent: bytes) -> Response:
        connection, reply = self._take(), None
        try:
            with suppress(ConnectionError, BlockingIOError):
                unsent = unsent[connection.send(unsent) :]
            reply = _Reply()
            if not unsent and await _answers_soon(connection):
                reply.feed(connection.recv(_READ_BYTES))
            if not reply.status:
                await self._finish(connection, unsent, reply)
            return reply.response(Response)
        finally:
            self._release(connection, reply)

    async def _finish(self, connection: socket.socket, unsent: bytes, reply: _Reply) -> None:
        loop = asyncio.get_running_loop()
        async with asyncio.timeout(self._timeout):
            with suppress(ConnectionError):
                await loop.sock_sendall(connection, unsent)
            while not reply.status:
                reply.feed(await loop.sock_recv(connection, _READ_BYTES))


async def _answers_soon(connection: socket.socket) -> bool:
    """Keeps the event loop turning for as long as most checks take. A core that sleeps is slow to start again."""
    poll, deadline = select.poll(), time.monotonic() + _AWAKE_SECONDS
    poll.register(connection, select.POLLIN)
    while time.monotonic() < deadline:
        await asyncio.sleep(0)
        if poll.poll(0):
            return True
        os.sched_yield()  # The engine may be waiting for this core.
    return False
