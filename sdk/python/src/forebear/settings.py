"""Which engine this process uses."""

import atexit
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path

from forebear.client import TLS, Client
from forebear.engine import PrivateEngine
from forebear.errors import ForebearError
from forebear.steps import Steps, invoke


@dataclass(repr=False)
class Settings:
    """One call of `configure`. A session keeps the settings that it was made under."""

    url: str | None = None
    token: str | None = None
    approver_token: str | None = None
    data: Path | None = None
    timeout: float = 10
    tls: TLS = field(default_factory=TLS)
    pass_through: bool = False

    _client: Client | None = field(default=None, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def client(self) -> Steps[Client]:
        """Connects on first use, which may start the private engine."""
        return self._client or (yield from invoke(self._connect))

    def _connect(self) -> Client:
        with self._lock:
            if self._client is not None:
                return self._client
            url = self.url or (os.environ.get("FOREBEAR_URL") if self.data is None else None)
            if url:
                token = self.token or os.environ.get("FOREBEAR_TOKEN", "")
                approver_token = self.approver_token or os.environ.get("FOREBEAR_APPROVER_TOKEN", "")
            else:
                engine = _private_engine(self.data)
                url, token, approver_token = engine.url, engine.agent_token, engine.approver_token
            self._client = Client(url.strip(), token.strip(), approver_token.strip(), self.timeout, self.tls)
            return self._client


_current = Settings()
_engines: dict[Path | None, PrivateEngine] = {}
_engines_lock = threading.Lock()


def configure(
    *,
    url: str | None = None,
    token: str | None = None,
    approver_token: str | None = None,
    data: str | os.PathLike[str] | None = None,
    timeout: float = 10,
    tls: TLS | None = None,
    pass_through: bool = False,
) -> None:
    """Replaces the settings for sessions made from now on. Calling it is optional.

    Args:
        url: A server. The default is $FOREBEAR_URL, and without that a private engine.
        token: The agent's key for the server. The default is $FOREBEAR_TOKEN.
        approver_token: The key under which approver callbacks act. The default is $FOREBEAR_APPROVER_TOKEN.
        data: A folder in which the private engine keeps its history. The default is a temporary one.
        timeout: Seconds to wait for the engine before stopping the call.
        tls: Certificates for an https server.
        pass_through: Let instrumented code outside any session run unchecked, rather than refuse it.
    """
    global _current
    if url and data is not None:
        raise ForebearError("give a server's url or a private engine's data folder, not both")
    if not timeout > 0:
        raise ForebearError("the timeout must be more than zero")
    folder = None if data is None else Path(data).expanduser().resolve()
    _current = Settings(url, token, approver_token, folder, timeout, tls or TLS(), pass_through)


def current() -> Settings:
    return _current


def _private_engine(data: Path | None) -> PrivateEngine:
    with _engines_lock:
        if data not in _engines:
            _engines[data] = PrivateEngine(data)
        return _engines[data]


# Registered on import, so that it runs after every later exit handler that may still record.
@atexit.register
def _stop_engines() -> None:
    for engine in _engines.values():
        engine.stop()


def _disown_engines() -> None:
    while _engines:
        _engines.popitem()[1].disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_engines)
