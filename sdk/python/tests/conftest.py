import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from support import Server

import forebear
from forebear import channel, client

# Set before any framework is imported, so that none of them fetches or reports anything.
os.environ.update(
    ANONYMIZED_TELEMETRY="false",
    DO_NOT_TRACK="1",
    FASTMCP_CHECK_FOR_UPDATES="off",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OPENHANDS_SUPPRESS_BANNER="1",
)
for name in list(os.environ):
    if name.startswith(("LMNR_", "OTEL_EXPORTER_", "FOREBEAR_")) and name != "FOREBEAR_ENGINE":
        del os.environ[name]


@pytest.fixture(autouse=True)
def _default_settings() -> Iterator[None]:
    """Every test starts on the one private engine, with no default session."""
    yield
    channel._unflushed.clear()  # Their servers may be gone.
    forebear.configure()
    forebear.set_default_session(None)


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    """A server, in use, that the test may stop and start."""
    server = Server(tmp_path / "server")
    server.use()
    yield server
    server.stop()


@pytest.fixture
def rpcs(monkeypatch: pytest.MonkeyPatch) -> list[Any]:
    """The requests that reach the engine."""
    sent: list[Any] = []
    call = client.Client.call

    def spy(self: client.Client, method: Any, request: Any, **options: Any) -> Any:
        sent.append(type(request).from_binary(request.to_binary()))
        return call(self, method, request, **options)

    monkeypatch.setattr(client.Client, "call", spy)
    return sent
