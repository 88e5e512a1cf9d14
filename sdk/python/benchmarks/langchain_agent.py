"""The time that the LangChain middleware adds to a step."""

import asyncio
import itertools
from collections.abc import Callable
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from paired import POLICY, RESULT, compare

from forebear.langchain import ForebearMiddleware


class Model(GenericFakeChatModel):
    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self


@tool
def refund(amount: int) -> str:
    """Refunds an amount."""
    return RESULT


def stepper(middleware: list[Any], runner: asyncio.Runner | None) -> Callable[[], None]:
    turns = (
        AIMessage("", tool_calls=[{"id": f"c{n}", "name": "refund", "args": {"amount": 5}}]) for n in itertools.count()
    )
    agent = create_agent(Model(messages=turns), [refund], middleware=middleware, system_prompt="Be brief.")
    start = agent.stream if runner is None else agent.astream
    updates: Any = start({"messages": [HumanMessage("Go")]}, {"recursion_limit": 10_000}, stream_mode="updates")

    async def two() -> Any:
        return await anext(updates), await anext(updates)

    def step() -> None:
        _, update = (next(updates), next(updates)) if runner is None else runner.run(two())
        assert update["tools"]["messages"][0].text == RESULT

    return step


compare("LangChain", stepper([], None), stepper([ForebearMiddleware(POLICY)], None))
with asyncio.Runner() as runner:
    compare("LangChain, async", stepper([], runner), stepper([ForebearMiddleware(POLICY)], runner))
