"""Checks a LangChain agent's tool calls before they run.

Importing this package adds hooks to LangChain. They act only on an agent that has a ForebearMiddleware, on whatever
its tools call, and after `forebear.instrument()` on every agent and tool.
"""

from forebear.langchain import agents, tools
from forebear.langchain.middleware import ForebearMiddleware
from forebear.langchain.runs import instrument

__all__ = ["ForebearMiddleware", "instrument"]

agents.add_hooks()
tools.add_hooks()
