from collections.abc import Iterator

import pytest
from adk.harness import POLICY

import forebear


@pytest.fixture(scope="session", autouse=True)
def _instrumented() -> None:
    forebear.instrument(adk=True, openhands=False, langchain=False)


@pytest.fixture
def session() -> Iterator[forebear.Session]:
    with forebear.session(policy=POLICY) as opened:
        yield opened
