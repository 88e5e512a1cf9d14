"""The call to a model, and the ways of reaching one that would hide what it is sent."""

import socket
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from contextvars import ContextVar
from functools import cache
from typing import Any

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse

from forebear import http
from forebear.adk import spans
from forebear.adk.labels import Nodes, union
from forebear.adk.turn import Actor, Turn, drive
from forebear.context import variable
from forebear.errors import ForebearError
from forebear.scope import Scope, pop, push
from forebear.sessions import Session

_OTHER_TRANSPORT = "a model client that does not use httpx or requests, under http=True"

_calling: ContextVar[Turn | None] = variable("forebear_adk_model_call", default=None)


class ModelError(ForebearError):
    """A model answered with an error. That is not recorded as its output, so nothing can act on it."""


class _RequestScope(Scope):
    """Few model calls ask for their inputs, so this does not index a whole conversation for each."""

    def __init__(self, session: Session, request: Iterable[str], agent: str) -> None:
        super().__init__(session, agent=agent)
        self._request = request

    @property
    def inputs(self) -> Nodes:
        return union([self._request, super().inputs])


class ObservedModel:
    def __init__(self, turn: Turn, actor: Actor, model: BaseLlm) -> None:
        self._turn = turn
        self._actor = actor
        self._model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse]:
        turn, actor = self._turn, self._actor
        turn.require_running()
        if actor.prompt is None or actor.prompt.request() is not llm_request:
            turn.refuse("a model request that was assembled unobserved")
        _require_observable_request(turn, llm_request)
        nodes = actor.prompt.nodes
        actor.spans += spans.asking(turn.session.id, nodes)
        async with aclosing(
            call_model(turn, self._model, llm_request, _RequestScope(turn.session, nodes, actor.agent.name), stream)
        ) as responses:
            async for response in responses:
                if response.error_code or response.error_message:
                    raise ModelError(f"the model of agent {actor.agent.name!r} failed: {_describe(response)}")
                actor.draft, actor.draft_is_faked = nodes, False
                yield response


def call_model(
    turn: Turn, model: BaseLlm, request: LlmRequest, scope: Scope, stream: bool
) -> AsyncGenerator[LlmResponse]:
    require_observable_client(turn, model)
    return drive(model.generate_content_async(request, stream=stream), model_scope(turn, scope))


class model_scope:
    """Gives a model's HTTP requests their ancestry, and refuses any that would go around the engine."""

    def __init__(self, turn: Turn, scope: Scope) -> None:
        self._turn = turn
        self._scope = scope

    def __enter__(self) -> None:
        if http.enabled():
            _watch_sockets()
        self._token = _calling.set(self._turn)
        push(self._scope)

    def __exit__(self, *error: object) -> None:
        pop(self._scope)
        _calling.reset(self._token)


def _describe(response: LlmResponse) -> str:
    return ": ".join(filter(None, [response.error_code, response.error_message]))


def _require_observable_request(turn: Turn, request: LlmRequest) -> None:
    config = request.config
    if config.http_options and config.http_options.extra_body:
        turn.refuse("http_options.extra_body, which can replace what a model is sent")
    if config.cached_content:
        turn.refuse("a provider's context cache (cached_content)")
    for tool in config.tools or ():
        kinds = [name for name, value in vars(tool).items() if value is not None and name != "function_declarations"]
        if kinds or callable(tool):
            turn.refuse(f"a tool that the model's provider runs ({', '.join(kinds) or 'a callable in the config'})")


def require_observable_client(turn: Turn, model: BaseLlm) -> None:
    classes = {kind.__name__ for kind in type(model).__mro__}  # By name, as importing them needs optional packages.
    if "LiteLlm" in classes and http.enabled():
        turn.refuse(f"{_OTHER_TRANSPORT}: LiteLlm")
    if "Gemini" in classes:
        gemini: Any = model
        if gemini.use_interactions_api:
            turn.refuse("Gemini's Interactions API, which keeps the history on the provider's side")
        client = gemini.api_client._api_client
        if client._http_options.extra_body:
            turn.refuse("http_options.extra_body, which can replace what a model is sent")
        if http.enabled() and client._use_aiohttp():
            turn.refuse(f"{_OTHER_TRANSPORT}: give Gemini HttpOptions(httpx_async_client=httpx.AsyncClient())")


@cache
def _watch_sockets() -> None:
    """Checked traffic leaves from the engine, so a socket that a model's client opens here is unchecked."""

    def watch(name: str) -> None:
        connect = getattr(socket.socket, name)

        def watched(self: socket.socket, address: Any) -> Any:
            if (turn := _calling.get()) and http.enabled():
                turn.refuse(_OTHER_TRANSPORT)
            return connect(self, address)

        setattr(socket.socket, name, watched)

    watch("connect")
    watch("connect_ex")
