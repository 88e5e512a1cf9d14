"""The connection to an engine, over Connect."""

import functools
import ipaddress
import os
import re
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

import pyqwest
from connectrpc.client import ConnectClient, ConnectClientSync
from connectrpc.code import Code
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType

from forebear import loopback
from forebear._gen.forebear.v1 import approval_pb, egress_pb, monitor_pb, policy_pb
from forebear.errors import EngineError, ForebearError, PolicyError, TooLargeError
from forebear.steps import Steps

# How the engine refuses a request or an event for its size. Other limits have the same codes.
_TOO_LARGE = re.compile(r"(may have at most \d+ bytes|is larger than \d+ MiB)$")


def _method[Request, Response](
    service: str, request: type[Request], response: type[Response], stream: StreamType = StreamType.UNARY
) -> MethodInfo[Request, Response]:
    return MethodInfo(
        name=request.__name__.removesuffix("Request"),
        service_name=f"forebear.v1.{service}Service",
        input=request,
        output=response,
        idempotency_level=IdempotencyLevel.UNKNOWN,
        stream_type=stream,
    )


OPEN_SESSION = _method("Monitor", monitor_pb.OpenSessionRequest, monitor_pb.OpenSessionResponse)
END_SESSION = _method("Monitor", monitor_pb.EndSessionRequest, monitor_pb.EndSessionResponse)
RECORD = _method("Monitor", monitor_pb.RecordRequest, monitor_pb.RecordResponse)
CHECK = _method("Monitor", monitor_pb.CheckRequest, monitor_pb.CheckResponse)
QUERY = _method("Monitor", monitor_pb.QueryRequest, monitor_pb.QueryResponse)
GET_NODES = _method("Monitor", monitor_pb.GetNodesRequest, monitor_pb.GetNodesResponse)
FORMAT_TOOL_CALL = _method("Monitor", monitor_pb.FormatToolCallRequest, monitor_pb.FormatToolCallResponse)
GET_APPROVAL = _method("Approval", approval_pb.GetApprovalRequest, approval_pb.GetApprovalResponse)
SETTLE_APPROVAL = _method("Approval", approval_pb.SettleApprovalRequest, approval_pb.SettleApprovalResponse)
SEND = _method("Egress", egress_pb.SendRequest, egress_pb.SendResponse, StreamType.SERVER_STREAM)


@dataclass(frozen=True)
class TLS:
    """PEM files: the authority that signed the server's certificate, and this client's own for mutual TLS."""

    ca: str | Path | None = None
    cert: str | Path | None = None
    key: str | Path | None = None


class Client:
    """Calls one engine under an agent's key, and under an approver's key to settle approvals."""

    def __init__(self, url: str, token: str, approver_token: str, timeout: float, tls: TLS) -> None:
        self.timeout = timeout
        self.can_approve = bool(approver_token)
        self._url = url = url.rstrip("/")
        self._agent = {"authorization": f"Bearer {token}"} if token else {}
        self._approver = {"authorization": f"Bearer {approver_token}"}
        self._transport = _transport_options(url, tls)
        # pyqwest sets a limit on silence for a whole pool, so each limit that HTTP callers use gets its own.
        self._pools = functools.lru_cache(16)(self._connect)
        self._local = self._connect_locally()

    def _connect(self, read_timeout: float | None) -> tuple[ConnectClientSync, ConnectClient]:
        options = {**self._transport, "read_timeout": read_timeout}
        return self._over(
            pyqwest.SyncClient(pyqwest.SyncHTTPTransport(**options)), pyqwest.Client(pyqwest.HTTPTransport(**options))
        )

    def _connect_locally(self) -> tuple[ConnectClientSync, ConnectClient] | None:
        address = urlsplit(self._url)
        # Only a loopback host may use http. Windows ties a socket to the first event loop that uses it.
        if address.scheme != "http" or address.path or os.name != "posix":
            return None
        return self._over(loopback.SyncClient(self._url, self.timeout), loopback.Client(self._url, self.timeout))

    def _over(self, blocking: Any, awaiting: Any) -> tuple[ConnectClientSync, ConnectClient]:
        # Compression costs more than it saves on messages this small.
        plain: dict[str, Any] = {"send_compression": None, "accept_compression": ()}
        return (
            ConnectClientSync(self._url, http_client=blocking, **plain),
            ConnectClient(self._url, http_client=awaiting, **plain),
        )

    def call[Request, Response](
        self, method: MethodInfo[Request, Response], request: Request, waits: float = 0
    ) -> Steps[Response]:
        """Makes a call, for which the engine may take `waits` seconds beyond the timeout."""
        headers = self._approver if cast(object, method) is SETTLE_APPROVAL else self._agent
        if self._local and not waits:
            rpc = _Unary(*self._local, method, request, headers, None)
        else:
            rpc = _Unary(*self._pools(None), method, request, headers, _milliseconds(self.timeout + waits))
        with self._translated():
            try:
                return cast(Response, (yield rpc))
            except ConnectError as error:
                if error.code != Code.UNAVAILABLE:
                    raise
            # A pooled connection may have gone stale. A repeat does no harm: events and checks carry ids.
            return cast(Response, (yield rpc))

    def send(self, request: egress_pb.SendRequest, silence: float | None) -> Generator[egress_pb.SendResponse]:
        client, _ = self._pools(silence)
        with self._translated():
            yield from client.execute_server_stream(request=request, method=SEND, headers=self._agent)

    async def asend(
        self, request: egress_pb.SendRequest, silence: float | None
    ) -> AsyncGenerator[egress_pb.SendResponse]:
        _, client = self._pools(silence)
        with self._translated():
            parts = client.execute_server_stream(request=request, method=SEND, headers=self._agent)
            async with aclosing(cast(AsyncGenerator[egress_pb.SendResponse], parts)):
                async for part in parts:
                    yield part

    @contextmanager
    def _translated(self) -> Iterator[None]:
        _refuse_after_fork()
        try:
            yield
        except ConnectError as error:
            for detail in error.details:
                if fault := detail.value(policy_pb.PolicyFault):
                    raise PolicyError(fault.text or fault.message) from None
            code = error.code.value
            kind = TooLargeError if _TOO_LARGE.search(error.message) else EngineError
            raise kind(f"the engine at {self._url} answered {code}: {error.message}", code) from error


@dataclass(slots=True)
class _Unary:
    blocking: ConnectClientSync
    awaiting: ConnectClient
    method: MethodInfo[Any, Any]
    request: object
    headers: dict[str, str]
    timeout_ms: int | None
    """None only for the loopback client, which has a deadline of its own."""

    def run(self) -> object:
        return self.blocking.execute_unary(
            request=self.request, method=self.method, headers=self.headers, timeout_ms=self.timeout_ms
        )

    async def arun(self) -> object:
        return await self.awaiting.execute_unary(
            request=self.request, method=self.method, headers=self.headers, timeout_ms=self.timeout_ms
        )


@functools.cache
def _first_user() -> int:
    return os.getpid()


def _refuse_after_fork() -> None:
    """pyqwest's threads do not survive a fork, and a call without them would hang past any timeout."""
    if _first_user() != os.getpid():
        raise EngineError(
            "this process was forked after Forebear was first used, and cannot reach the engine: "
            'fork earlier, or use the "spawn" or "forkserver" start method',
            "failed_precondition",
        )


def _milliseconds(seconds: float) -> int:
    return max(1, round(seconds * 1000))


def _transport_options(url: str, tls: TLS) -> dict[str, Any]:
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname or address.username:
        raise ForebearError("the engine's URL must look like https://host:port, with no user or password")
    options: dict[str, Any] = {"follow_redirects": False, "enable_otel": False, "pool_max_idle_per_host": 64}
    if _is_loopback(address.hostname):
        # Naming a proxy that applies to no host is how pyqwest is told to ignore HTTP_PROXY, which would otherwise
        # be handed the key and every message.
        options["proxy"] = pyqwest.Proxy(url, no_proxy=address.hostname)
    elif address.scheme == "http":
        raise ForebearError(f"{url} is not on this machine, so it needs https")
    if address.scheme == "https":
        options["tls_include_system_certs"] = tls.ca is None
        for option, path in (("tls_ca_cert", tls.ca), ("tls_cert", tls.cert), ("tls_key", tls.key)):
            options[option] = None if path is None else Path(path).read_bytes()
    return options


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
