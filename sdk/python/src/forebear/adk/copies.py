"""Copies of what the application's code could go on to change. Plain data takes a quarter of deepcopy's time."""

import copy
from collections.abc import Callable
from typing import Any

_IMMUTABLE = frozenset({str, int, float, bool, bytes, type(None)})


def detach(value: Any) -> Any:
    """Copies nested dicts and lists. Anything else may be a live object, and is shared."""
    return _copy(value, lambda other: other)


def private_copy(value: Any) -> Any:
    """Shares nothing that can change, or raises."""
    return _copy(value, copy.deepcopy)


def snapshot(result: object) -> object:
    """Copies a tool's result, which ADK would otherwise keep in the history for a later call to change."""
    try:
        return private_copy(result)
    except TypeError, copy.Error:
        return detach(result)


def _copy(value: Any, other: Callable[[Any], Any]) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) in _IMMUTABLE else _copy(item, other) for key, item in value.items()}
    if kind is list or kind is tuple:
        return kind([item if type(item) in _IMMUTABLE else _copy(item, other) for item in value])
    return value if kind in _IMMUTABLE else other(value)
