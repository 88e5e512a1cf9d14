"""Plays an ADK release that calls a tool's function by a new route, and prints what is refused."""

from adk.harness import Chat, agent, content
from google.adk.tools import FunctionTool

import forebear


async def run_directly(self, *, args, tool_context):
    return self.func(**args, tool_context=tool_context)


FunctionTool.run_async = run_directly
try:
    forebear.instrument(adk=True)
except forebear.UnsupportedError as error:
    assert "self-test" in str(error)
    print("instrument")
try:
    chat = Chat(agent("a", "reply"))
    list(chat.runner.run(**chat.where, new_message=content("hello", "user")))
except forebear.UnsupportedError:
    print("run")
