"""What the adapters need to step into a framework's own code."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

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


class holding:
    """Sets a variable for a block. A class, because a generator costs several times as much."""

    def __init__[T](self, variable: ContextVar[T], value: T) -> None:
        self._variable: ContextVar[Any] = variable
        self._value = value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *error: object) -> None:
        self._variable.reset(self._token)
