import os
from collections.abc import Iterator

import pytest

import forebear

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
    forebear.configure()
    forebear.set_default_session(None)
