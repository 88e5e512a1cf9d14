import asyncio

import langchain_kit as kit
import pytest
from support import POLICY
from thread_kit import start  # noqa: F401

import forebear


@pytest.fixture(autouse=True)
def _nothing_ran():
    kit.ran.clear()


@pytest.fixture
def session():
    with forebear.session(policy=POLICY) as session:
        yield session


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    def invoke(agent, input=kit.ask(), config=None):  # noqa: B008
        return agent.invoke(input, config) if request.param == "sync" else asyncio.run(agent.ainvoke(input, config))

    return invoke
