"""What the adapters need to step into a framework's own code."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

Method = Callable[..., Any]


def around(original: Method, hook: Method) -> Method:
    """Returns a function that looks like `original` and calls `hook(original, ...)`."""

    @functools.wraps(original)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    @functools.wraps(original)
    async def ahooked(*args: Any, **kwargs: Any) -> Any:
        return await hook(original, *args, **kwargs)

    return ahooked if inspect.iscoroutinefunction(hook) else hooked


@contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
