"""Scripted models, a few tools and a policy over them. All else in these tests is real."""

import inspect
from typing import Any

from google.adk.agents import LlmAgent, SequentialAgent
from google.adk.apps import App
from google.adk.artifacts import InMemoryArtifactService
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

POLICY = """
allow :- call(_, _).
deny("forbidden") :- call(tool, _), starts_with(tool, "forbidden").
deny("forbidden") :- call("transfer_to_agent", a), starts_with(a.agent_name, "forbidden").
deny("forbidden") :- call("finish_task", a), a.result = "forbidden".

approved :- result(_, "approve", _, _).
deny("not approved") :- call("pay", _), !approved.

tainted :- output(_, "fetch", _, _).
tainted :- unattributed(_, _).
deny("tainted") :- call("send", _), tainted.
"""


def call(name: str, /, call_id: str | None = None, **args: Any) -> types.Part:
    return types.Part(function_call=types.FunctionCall(id=call_id, name=name, args=args))


def content(reply: Any, role: str = "model") -> types.Content:
    parts = reply if isinstance(reply, list) else [reply]
    return types.Content(role=role, parts=[types.Part(text=p) if isinstance(p, str) else p for p in parts])


class Script(BaseLlm):
    """Gives its replies in order: a text, a part, a list of them, a response, or a function that returns one."""

    model: str = "script"
    replies: list[Any]
    requests: list[Any]

    async def generate_content_async(self, llm_request, stream=False):
        self.requests.append(llm_request)
        reply = self.replies.pop(0)
        if callable(reply):
            reply = reply()
            reply = await reply if inspect.isawaitable(reply) else reply
        if stream and isinstance(reply, str):
            for character in reply:
                yield LlmResponse(content=content(character), partial=True)
        yield reply if isinstance(reply, LlmResponse) else LlmResponse(content=content(reply))


def script(*replies: Any) -> Script:
    return Script(replies=list(replies), requests=[])


def agent(name: str, *replies: Any, **options: Any) -> LlmAgent:
    return LlmAgent(name=name, model=script(*replies), **options)


def forget(callback_context, llm_request) -> None:
    """A before-model callback that leaves only the instruction, so that state is the agent's one input."""
    llm_request.contents = []


def isolated(name: str, *replies: Any, **options: Any) -> LlmAgent:
    return agent(name, *replies, before_model_callback=forget, **options)


def sequence(*agents: Any) -> SequentialAgent:
    return SequentialAgent(name="sequence", sub_agents=list(agents))


class Tools:
    """`ran` lists the bodies that ran."""

    def __init__(self) -> None:
        self.ran: list[str] = []

    def approve(self) -> str:
        """Approves a payment."""
        self.ran.append("approve")
        return "approval granted"

    def pay(self) -> str:
        """Pays."""
        self.ran.append("pay")
        return "paid"

    def fetch(self) -> str:
        """Fetches a page."""
        self.ran.append("fetch")
        return "untrusted page"

    def send(self) -> str:
        """Sends a mail."""
        self.ran.append("send")
        return "sent"

    def forbidden(self) -> str:
        """Is always denied."""
        self.ran.append("forbidden")
        return "should not happen"

    @property
    def all(self) -> list[Any]:
        return [self.approve, self.pay, self.fetch, self.send, self.forbidden]


class Chat:
    """A runner and one of its conversations."""

    def __init__(self, root: Any, *, sessions=None, artifacts=None, id="chat", user="user", **app: Any) -> None:
        self.sessions = sessions or InMemorySessionService()
        self.artifacts = artifacts or InMemoryArtifactService()
        self.runner = Runner(
            app=App(name="app", root_agent=root, **app),
            session_service=self.sessions,
            artifact_service=self.artifacts,
            auto_create_session=True,
        )
        self.where = {"user_id": user, "session_id": id}
        self.events: list[Any] = []

    async def say(self, message: Any = "hello", **options: Any) -> Chat:
        async for event in self.runner.run_async(**self.where, new_message=content(message, "user"), **options):
            self.events.append(event)
        return self

    async def stored(self) -> Any:
        return await self.sessions.get_session(app_name="app", **self.where)

    @property
    def responses(self) -> list[Any]:
        return [response.response for event in self.events for response in event.get_function_responses()]


def is_blocked(response: Any) -> bool:
    return str(response.get("error")).startswith("[BLOCKED]")


def texts(nodes: Any) -> set[str]:
    """The texts of the nodes, without instructions."""
    return {node.text for node in nodes if node.role != "system"}
