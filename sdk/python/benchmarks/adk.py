"""The time that the ADK adapter adds, with the private engine's round trips.

ADK's own cost for a turn grows with the history, so reaching turn 500 in the usual way takes minutes. The turns on the
way are therefore run with none of the history loaded, unless --slow is given. They are stored and recorded all the
same, and every timed step loads, sends and depends on all of them.
"""

import argparse
import asyncio
import contextvars
import gc
import logging
import statistics
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import aclosing, contextmanager, nullcontext

from paired import POLICY, RESULT, Pair, Pairs, median, report

# isort: split
from google.adk.agents import LlmAgent, RunConfig
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai import types

import forebear

# By the turn at which timing starts: conversations in a process, then in each the pairs of turns whose calls are timed,
# the calls in such a turn, and the turns timed whole. A short conversation gives few, or it would not stay short.
SAMPLES = {10: (2, 1, 3, 2), 50: (1, 1, 8, 3), 500: (1, 2, 6, 3)}

WITHOUT_HISTORY = RunConfig(get_session_config=GetSessionConfig(num_recent_events=0))

Tool = Callable[[int], object]

ORDERS = [
    {
        "id": n,
        "title": f"Order number {n}",
        "price": n * 1.5,
        "tags": ["a", "b"],
        "buyer": {"mail": f"{n}@shop.example"},
    }
    for n in range(200)
]


class Model(BaseLlm):
    model: str = "scripted"
    tool: str
    calls_left: int = 0
    messages_seen: int = 0

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse]:
        self.messages_seen = len(llm_request.contents)
        if self.calls_left:
            self.calls_left -= 1
            part = types.Part.from_function_call(name=self.tool, args={"amount": 5})
        else:
            part = types.Part(text="It is on its way.")
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


def refund(amount: int) -> str:
    """Refunds an amount."""
    return RESULT


def find_orders(amount: int) -> list[dict[str, object]]:
    """Finds the orders over an amount."""
    return ORDERS


class Chat:
    def __init__(self, loop: asyncio.Runner, session: forebear.Session | None, tool: Tool) -> None:
        self.model = Model(tool=tool.__name__)
        self._response = {"result": tool(5)}
        self._loop = loop
        with session.activate() if session else nullcontext():
            self._context = contextvars.copy_context()  # An application enters its session once, not for each call.
        self._runner = InMemoryRunner(LlmAgent(name="clerk", model=self.model, instruction="Be brief.", tools=[tool]))
        self._runner.auto_create_session = True

    def begin_turn(self, calls: int, config: RunConfig | None = None) -> None:
        self.model.calls_left = calls
        self._results = self._run(config)

    def call_tool(self) -> None:
        assert self._next_result() == self._response

    def end_turn(self) -> None:
        assert self._next_result() is None

    def whole_turn(self, config: RunConfig | None = None) -> None:
        self.begin_turn(1, config)
        self.call_tool()
        self.end_turn()

    def stored(self) -> object:
        where = {"app_name": self._runner.app_name, "user_id": "user", "session_id": "chat"}
        return self._loop.run(self._runner.session_service.get_session(**where))

    def _next_result(self) -> object:
        async def result() -> object:
            return await anext(self._results, None)

        return self._loop.run(result(), context=self._context)

    async def _run(self, config: RunConfig | None) -> AsyncGenerator[object]:
        message = types.UserContent("Refund it.")
        events = self._runner.run_async(user_id="user", session_id="chat", new_message=message, run_config=config)
        async with aclosing(events):
            async for event in events:
                for response in event.get_function_responses():
                    yield response.response


@contextmanager
def chats(turn: int, slow: bool, tool: Tool = refund) -> Iterator[tuple[Chat, Chat]]:
    """A plain conversation and a checked one, each about to begin this turn."""
    # A loop for each side, so that one's turn cannot go on while the other is being timed.
    with asyncio.Runner() as first, asyncio.Runner() as second:
        sides = Chat(first, None, tool), Chat(second, forebear.session(policy=POLICY), tool)
        for _ in range(turn - 2):
            for side in sides:
                side.whole_turn(None if slow else WITHOUT_HISTORY)
        for side in sides:
            side.whole_turn()
            assert side.model.messages_seen == 4 * (turn - 1) - 1
        yield sides


def time_calls(plain: Chat, checked: Chat, calls: int) -> Pairs:
    """Each result is the mean of two pairs, with each side's history loaded first in one of them.

    A history that fills the heap's gaps is slower to read for the whole turn, by more than Forebear adds. Spare copies
    fill most of the gaps, and the two orders cancel the rest.
    """
    orders = Pairs(), Pairs()
    for pairs, sides in zip(orders, [(plain, checked), (checked, plain)], strict=True):
        spare = [plain.stored() for _ in range(3)]
        for side in sides:
            side.begin_turn(calls + 2)
            side.call_tool()  # A turn's first call also pays for its start, which the whole turns measure.
        Pairs().time(plain.call_tool, checked.call_tool)  # Cleaning up after the loads slows whichever goes first.
        for _ in range(calls):
            pairs.time(plain.call_tool, checked.call_tool)
        for side in sides:
            side.end_turn()
        del spare
    return Pairs(Pair(*map(statistics.mean, zip(*both, strict=True))) for both in zip(*orders, strict=True))


def measure(turn: int, slow: bool, tool: Tool = refund) -> tuple[Pairs, Pairs]:
    conversations, runs, calls, turns = SAMPLES[turn]
    by_call, by_turn = Pairs(), Pairs()
    for _ in range(conversations):
        with chats(turn, slow, tool) as (plain, checked):
            # First, since whole turns leave gaps in the heap that swing ADK's own time by more than Forebear adds.
            for _ in range(runs):
                by_call += time_calls(plain, checked, calls)
            for _ in range(turns):
                by_turn.time(plain.whole_turn, checked.whole_turn)
    return by_call, by_turn


def sample(slow: bool) -> dict[str, dict[int, Pair]]:
    """This process's medians, by title and turn."""
    logging.disable(logging.ERROR)
    forebear.configure(pass_through=True)
    forebear.instrument(adk=True)
    # A full collection takes longer than what is measured here, and would land on either side by chance.
    gc.set_threshold(*gc.get_threshold()[:2], 1_000_000)
    by_call, by_turn = {}, {}
    for turn in SAMPLES:
        by_call[turn], by_turn[turn] = map(median, measure(turn, slow))
    return {
        "ADK: a model's reply and the tool call that it asks for, within a user's turn": by_call,
        "ADK: a user's whole turn, with a tool call and a final reply": by_turn,
        f"ADK: a call that returns {len(ORDERS)} records": {10: median(measure(10, slow, find_orders)[0])},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slow", action="store_true", help="load the history in the untimed turns too")
    parser.add_argument("--processes", type=int, default=60, help="samples, 15 s each; the interval needs at least 6")
    options = parser.parse_args()
    # The pairs of one process share its heap's layout, which can move them all by a millisecond at turn 500. Only
    # separate processes are independent samples.
    with ProcessPoolExecutor(max_workers=1, max_tasks_per_child=1) as pool:
        samples = list(pool.map(sample, [options.slow] * options.processes))
    for title, turns in samples[0].items():
        report(title, {turn: [medians[title][turn] for medians in samples] for turn in turns})


if __name__ == "__main__":
    main()
