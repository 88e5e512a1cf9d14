"""Sends httpx and requests traffic through the engine, which checks it and adds the credentials that it holds."""

import importlib
import importlib.util

_TRANSPORTS = {"httpx": "httpx_transport", "httpx2": "httpx_transport", "requests": "requests_transport"}

_enabled = False


def enabled() -> bool:
    return _enabled


def instrument() -> None:
    global _enabled
    if _enabled:
        return
    for library, transport in _TRANSPORTS.items():
        if importlib.util.find_spec(library):
            importlib.import_module(f"forebear.http.{transport}").install(importlib.import_module(library))
    _enabled = True
