"""The time that the ADK adapter adds to a tool call, with the private engine's round trips and disk writes."""

import asyncio
import gc
import itertools
import logging
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager, nullcontext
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


@contextmanager
def stepper(loop: asyncio.Runner, checked: bool, whole_turns: bool) -> Iterator[Callable[[], None]]:
    model = Model(replies=itertools.cycle([CALL, REPLY] if whole_turns else [CALL]))
    runner = InMemoryRunner(LlmAgent(name="clerk", model=model, instruction="Be brief.", tools=[refund]))
    runner.auto_create_session = True
    session = forebear.session(policy=POLICY) if checked else None
    options = {"user_id": "user", "session_id": "chat", "run_config": RunConfig(max_llm_calls=10_000)}

    async def results() -> AsyncGenerator[object, None]:
        while True:
            result = None
            async with aclosing(runner.run_async(new_message=types.UserContent("Refund it."), **options)) as events:
                async for event in events:
                    for response in event.get_function_responses():
                        result = response.response
                        if not whole_turns:
                            yield result
            yield result

    stream = results()

    async def step() -> None:
        with session.activate() if session else nullcontext():
            assert await anext(stream) == {"result": RESULT}

    async def close() -> None:
        await stream.aclose()

    yield lambda: loop.run(step())
    loop.run(close())


def main() -> None:
    logging.disable(logging.ERROR)
    forebear.configure(pass_through=True)
    forebear.instrument(adk=True)
    # A full collection of ADK's garbage takes longer than what is measured here, and lands on either side by chance.
    gc.set_threshold(*gc.get_threshold()[:2], 1_000_000)
    for title, whole_turns in [
        ("ADK: a model turn and its tool call, in one run", False),
        ("ADK: a user's turn, with a tool call and a reply", True),
    ]:
        # A loop for each side, so that one's turn cannot go on while the other is being timed.
        with (
            asyncio.Runner() as first,
            asyncio.Runner() as second,
            stepper(first, False, whole_turns) as plain,
            stepper(second, True, whole_turns) as checked,
        ):
            compare(title, plain, checked)
        gc.collect()


if __name__ == "__main__":
    main()
