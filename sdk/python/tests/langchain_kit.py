"""Real LangChain agents, with a scripted model and tools that note when they run."""

import itertools
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from forebear.langchain import ForebearMiddleware

ran: list[str] = []

_call_ids = itertools.count()


class Scripted(BaseChatModel):
    turns: list[AIMessage]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **kwargs: Any) -> Scripted:
        return self

    def _generate(self, messages: Any, *args: Any, **kwargs: Any) -> ChatResult:
        turn = self.turns.pop(0) if self.turns else AIMessage("Done.")
        return ChatResult(generations=[ChatGeneration(message=turn)])


def _tool(name: str) -> BaseTool:
    def body(id: int = 0, outcome: str = "ok") -> Any:
        ran.append(name)
        if outcome == "raise":
            raise ValueError("it broke")
        if outcome == "handled":
            raise ToolException("it broke")
        return {"error": "declined"} if outcome == "error" else f"{name} done"

    return StructuredTool.from_function(body, name=name, description=name, handle_tool_error=True)


DESK = {name: _tool(name) for name in ("fetch_page", "send_email", "approve", "pay", "refund", "wipe", "note")}


def calls(*requested: str | tuple[str, dict[str, Any]]) -> AIMessage:
    """A model turn that calls each tool, given as a name or as (name, arguments)."""
    pairs = [(item, {}) if isinstance(item, str) else item for item in requested]
    return AIMessage("", tool_calls=[{"id": f"call_{next(_call_ids)}", "name": n, "args": a} for n, a in pairs])


def agent(*turns: AIMessage, tools: Any = (), middleware: Any = None, **options: Any) -> Any:
    middleware = [ForebearMiddleware()] if middleware is None else middleware
    return create_agent(Scripted(turns=list(turns)), [*DESK.values(), *tools], middleware=middleware, **options)


def ask(text: str = "Go") -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


def blocked(state: dict[str, Any]) -> list[str]:
    """The tools whose calls the model was told were blocked."""
    return [m.name for m in state["messages"] if m.text.startswith("[BLOCKED]") and m.status == "error"]
