"""Forebear checks an agent's tool calls against a policy over their ancestry.

    forebear.instrument()
    with forebear.session(policy="policy.dl"):
        ...  # run the agent

The SDK records and asks. Every decision is the engine's.
"""

from forebear import http, values
from forebear.approval import ApprovalQueue, ApprovalRequest, Approver
from forebear.call import Call
from forebear.client import TLS
from forebear.decision import Decision, Verdict
from forebear.decorator import guard
from forebear.errors import (
    Blocked,
    EngineError,
    ForebearError,
    NoSessionError,
    PolicyError,
    ResultTooLargeError,
    UnsupportedError,
)
from forebear.instrumentation import instrument
from forebear.message import Message, Role, ToolCall
from forebear.policy import Constitution, Policy, PolicyLike, Rule, format_tool_call
from forebear.scope import Scope, active_session, consume, current_inputs, current_scope, set_default_session
from forebear.sessions import Session, session
from forebear.settings import configure

__all__ = [
    "TLS",
    "ApprovalQueue",
    "ApprovalRequest",
    "Approver",
    "Blocked",
    "Call",
    "Constitution",
    "Decision",
    "EngineError",
    "ForebearError",
    "Message",
    "NoSessionError",
    "Policy",
    "PolicyError",
    "PolicyLike",
    "ResultTooLargeError",
    "Role",
    "Rule",
    "Scope",
    "Session",
    "ToolCall",
    "UnsupportedError",
    "Verdict",
    "active_session",
    "configure",
    "consume",
    "current_inputs",
    "current_scope",
    "format_tool_call",
    "guard",
    "http",
    "instrument",
    "session",
    "set_default_session",
    "values",
]
