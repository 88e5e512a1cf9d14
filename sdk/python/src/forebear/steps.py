"""Lets each operation be written once and run with or without an event loop.

An operation is a generator that yields whatever it must wait for. `run` waits by blocking, `arun` by awaiting.
"""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol, cast


class Wait(Protocol):
    def run(self) -> object: ...

    def arun(self) -> Awaitable[object]: ...


type Steps[T] = Generator[Wait, Any, T]


def run[T](steps: Steps[T]) -> T:
    try:
        wait = next(steps)
        while True:
            try:
                outcome = wait.run()
            except BaseException as error:
                wait = steps.throw(error)
            else:
                wait = steps.send(outcome)
    except StopIteration as done:
        return cast(T, done.value)


async def arun[T](steps: Steps[T]) -> T:
    try:
        wait = next(steps)
        while True:
            try:
                outcome = await wait.arun()
            except BaseException as error:
                wait = steps.throw(error)
            else:
                wait = steps.send(outcome)
    except StopIteration as done:
        return cast(T, done.value)


def invoke[T](function: Callable[[], T | Awaitable[T]]) -> Steps[T]:
    """Waits for a function that may block or be a coroutine function, without stalling an event loop."""
    return cast(T, (yield _Invocation(function)))


@dataclass(frozen=True, slots=True)
class _Invocation:
    function: Callable[[], object]

    def run(self) -> object:
        outcome = self.function()
        if not inspect.isawaitable(outcome):
            return outcome

        async def finish() -> object:
            return await outcome

        # On a thread of its own, since this one may be inside an event loop.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(contextvars.copy_context().run, lambda: asyncio.run(finish())).result()

    async def arun(self) -> object:
        outcome = await asyncio.to_thread(self.function)
        return await outcome if inspect.isawaitable(outcome) else outcome
