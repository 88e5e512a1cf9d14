"""Turns on the adapters for whole frameworks."""

import importlib
import importlib.metadata

from forebear import http as egress
from forebear.errors import UnsupportedError

_DISTRIBUTIONS = {"adk": "google-adk", "openhands": "openhands-sdk", "langchain": "langchain"}


def instrument(
    *, adk: bool | None = None, openhands: bool | None = None, langchain: bool | None = None, http: bool = False
) -> None:
    """Checks every agent in this process from now on. Calling it again can add a framework but never removes one.

    For each framework, True requires it, False skips it, and None instruments it if it is installed. One that is
    installed but cannot be instrumented is an error.

    Args:
        http: Send httpx and requests traffic through the engine, which checks it and adds credentials.
    """
    wanted = {"adk": adk, "openhands": openhands, "langchain": langchain}
    chosen = [name for name, choice in wanted.items() if choice is not False and _installed(_DISTRIBUTIONS[name])]
    for name, choice in wanted.items():
        if choice and name not in chosen:
            raise UnsupportedError(f"{name}=True, but {_DISTRIBUTIONS[name]} is not installed")
    for name in chosen:
        importlib.import_module(f"forebear.{name}").instrument()
    if http:
        egress.instrument()


def _installed(distribution: str) -> bool:
    try:
        importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return False
    return True
