"""The Google ADK adapter. `forebear.instrument()` turns it on.

`patches` lists every way in. `runner` gives each run a `turn`, and ADK services that report to it:

- `conversation` and `labels` know which node each part of each stored event is.
- `prompt`, `sources` and `model` find what a model is sent, and `events` records what comes out.
- `tools`, `delegation` and `nodes` check whatever is about to run.
- The application's own code runs as a `step`, on `contexts` that record the `state` and `artifacts` it uses.
"""

from forebear.adk import patches, selftest
from forebear.adk.conversation import node_ids
from forebear.adk.model import ModelError
from forebear.errors import UnsupportedError

__all__ = ["ModelError", "instrument", "node_ids"]

_proven = False


def instrument() -> None:
    """Observes every ADK Runner from now on. If it cannot prove that a denied tool stays unrun, no Runner runs."""
    global _proven
    if _proven:
        return
    try:
        patches.install()
        selftest.run()
    except Exception as error:
        message = f"google-adk {patches.ADK_VERSION} failed Forebear's self-test, so its agents cannot run: {error}"
        patches.refuse_runs(message)
        raise UnsupportedError(message) from error
    _proven = True
