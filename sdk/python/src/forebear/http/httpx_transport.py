"""Replaces the network transports of httpx, and of httpx2, which has the same interface."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from forebear.errors import UnsupportedError
from forebear.http import exchange
from forebear.scope import active_session
from forebear.sessions import Session
from forebear.steps import Steps, arun, run


def install(httpx: Any) -> None:
    direct = httpx.HTTPTransport.handle_request
    adirect = httpx.AsyncHTTPTransport.handle_async_request
    native_errors = partial(exchange.native_errors, httpx.ReadTimeout, httpx.ConnectError)

    class Body(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, reply: exchange.Reply) -> None:
            self._reply = reply

        def __iter__(self) -> Iterator[bytes]:
            with native_errors():
                yield from self._reply.chunks()

        async def __aiter__(self) -> AsyncIterator[bytes]:
            with native_errors():
                async for chunk in self._reply.achunks():
                    yield chunk

        def close(self) -> None:
            self._reply.close()

        async def aclose(self) -> None:
            await self._reply.aclose()

    def send(transport: Any, session: Session, request: Any) -> Steps[Any]:
        if getattr(transport._pool, "_uds", None):
            raise UnsupportedError("an HTTP request over a Unix socket cannot be sent through the engine")
        timeout = request.extensions.get("timeout", {}).get("read")
        headers = request.headers.multi_items()
        with native_errors():
            reply = yield from exchange.send(
                session, request.method, str(request.url), headers, request.content, timeout
            )
        return httpx.Response(reply.status, headers=reply.headers, stream=Body(reply))

    def handle_request(transport: Any, request: Any) -> Any:
        session = active_session()
        if session is None:
            return direct(transport, request)
        request.read()
        return run(send(transport, session, request))

    async def handle_async_request(transport: Any, request: Any) -> Any:
        session = active_session()
        if session is None:
            return await adirect(transport, request)
        await request.aread()
        return await arun(send(transport, session, request))

    httpx.HTTPTransport.handle_request = handle_request
    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request
