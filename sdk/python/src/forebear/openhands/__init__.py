"""Checks an OpenHands conversation's actions before they run.

Importing this package adds hooks to OpenHands. They act only on a conversation that has a Forebear analyzer, on its
sub-agents and forks, and after `forebear.instrument()` on every conversation.
"""

from forebear.openhands import hooks
from forebear.openhands.analyzer import ForebearSecurityAnalyzer
from forebear.openhands.confirmation import PendingAction, resolve_confirmation
from forebear.openhands.hooks import instrument
from forebear.openhands.setup import install
from forebear.policy import Constitution, Rule, format_tool_call

__all__ = [
    "Constitution",
    "ForebearSecurityAnalyzer",
    "PendingAction",
    "Rule",
    "format_tool_call",
    "install",
    "instrument",
    "resolve_confirmation",
]

hooks.add()
