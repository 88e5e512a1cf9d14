"""The time that the ADK adapter adds to a tool call, with the private engine's round trips and disk writes."""

import asyncio
import gc
import itertools
import logging
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import nullcontext
from typing import Any

from google.adk.agents import LlmAgent, RunConfig
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types
from paired import POLICY, RESULT, compare

import forebear

CALL = types.Part.from_function_call(name="refund", args={"amount": 5})
REPLY = types.Part(text="It is on its way.")


class Model(BaseLlm):
    model: str = "scripted"
    replies: Any

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        yield LlmResponse(content=types.Content(role="model", parts=[next(self.replies).model_copy(deep=True)]))


def refund(amount: int) -> str:
    """Refunds an amount."""
    return RESULT


def stepper(
    loop: asyncio.Runner, checked: bool, replies: Iterator[types.Part], whole_turns: bool
) -> Callable[[], None]:
    runner = InMemoryRunner(
        LlmAgent(name="clerk", model=Model(replies=replies), instruction="Be brief.", tools=[refund])
    )
    runner.auto_create_session = True
    session = forebear.session(policy=POLICY) if checked else None
    config, message = RunConfig(max_llm_calls=10_000), types.UserContent("Refund it.")

    async def results() -> AsyncGenerator[object, None]:
        while True:
            result = None
            async for event in runner.run_async(user_id="u", session_id="s", new_message=message, run_config=config):
                for response in event.get_function_responses():
                    result = response.response
                    if not whole_turns:
                        yield result
            yield result

    stream = results()

    async def step() -> None:
        with session.activate() if session else nullcontext():
            assert await anext(stream) == {"result": RESULT}

    return lambda: loop.run(step())


logging.disable(logging.WARNING)
forebear.configure(pass_through=True)
forebear.instrument(adk=True)
# A full collection of ADK's own garbage takes longer than anything measured here, and lands on either side by chance.
gc.set_threshold(700, 10, 1_000_000)

for title, script, whole_turns in [
    ("ADK: a model turn and its tool call, in one run", [CALL], False),
    ("ADK: a user's turn, with a tool call and a reply", [CALL, REPLY], True),
]:
    with asyncio.Runner() as loop:
        compare(title, *(stepper(loop, checked, itertools.cycle(script), whole_turns) for checked in (False, True)))
    gc.collect()
