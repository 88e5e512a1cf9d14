"""The middleware, which records each model turn and tool result."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from forebear import steps
from forebear.approval import Approver
from forebear.errors import ForebearError, UnsupportedError
from forebear.langchain import stamps, tools
from forebear.langchain.runs import Options, Run, current_run
from forebear.langchain.tools import Dispatch
from forebear.langchain.transcript import call_key, turn_before
from forebear.patching import holding
from forebear.policy import Policy, PolicyLike
from forebear.scope import Scope, active_session
from forebear.sessions import Session
from forebear.steps import Steps
from forebear.values import object_json


class ForebearMiddleware(AgentMiddleware[Any, Any]):
    """Checks each tool call against its ancestry. Wherever it is listed, it runs innermost.

    With neither `policy` nor `session`, it uses the `forebear.session` around each invocation.

    Args:
        policy: Gives each thread a session of its own under this policy, or each invocation if there is no thread.
        config: Facts that the policy sees as `config(key, value)`.
        session: The one session for every invocation.
        approver: Who settles an `ask`. The default is the session's approver.
        context: Facts sent with every check.
        provider_tools: The types of provider-run tools to permit, though their calls cannot be checked.
    """

    def __init__(
        self,
        policy: PolicyLike | None = None,
        *,
        config: Mapping[str, object] | None = None,
        session: Session | None = None,
        approver: Approver | None = None,
        context: Mapping[str, object] | None = None,
        provider_tools: Collection[str] = (),
    ) -> None:
        super().__init__()
        if (session is not None and policy is not None) or (config and policy is None):
            raise ForebearError("give the middleware a policy, with its config, or else a session")
        loaded = None if policy is None else Policy.load(policy)
        self.options = Options(loaded, object_json(config), session, approver, context)
        self._provider_tools = frozenset(provider_tools)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], ModelResponse[Any]]) -> Any:
        if (run := self._run()) is None:
            return handler(request)
        with run.session.inputs(steps.run(self._request_nodes(run, request)), agent=run.agent) as scope:
            return _record_turn(run, scope, handler(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[ModelResponse[Any]]]
    ) -> Any:
        if (run := self._run()) is None:
            return await handler(request)
        with run.session.inputs(await steps.arun(self._request_nodes(run, request)), agent=run.agent) as scope:
            return _record_turn(run, scope, await handler(request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if (run := self._run()) is None:
            return handler(request)
        dispatch = steps.run(_dispatch(run, request))
        try:
            with _dispatching(dispatch):
                response = _refusal(dispatch, request) or handler(request)
        except GraphInterrupt:
            steps.run(dispatch.pause())
            raise
        return steps.run(_record_response(dispatch, request, response))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if (run := self._run()) is None:
            return await handler(request)
        dispatch = await steps.arun(_dispatch(run, request))
        try:
            with _dispatching(dispatch):
                response = _refusal(dispatch, request) or await handler(request)
        except GraphInterrupt:
            await steps.arun(dispatch.pause())
            raise
        return await steps.arun(_record_response(dispatch, request, response))

    def _run(self) -> Run | None:
        run = current_run.get()
        if run is None and not (self.options.implicit and active_session() is None):
            raise UnsupportedError("ForebearMiddleware works only in the agent that create_agent returned")
        return run

    def _request_nodes(self, run: Run, request: ModelRequest[Any]) -> Steps[list[str]]:
        self._refuse_provider_tools(request.tools)
        if not run.prompt.author:  # A sub-agent's caller has done so.
            yield from stamps.verify_thread(request.state["messages"], run.session)
        return (yield from run.transcript.request(request, run.prompt, run.system_prompt))

    def _refuse_provider_tools(self, offered: Sequence[BaseTool | dict[str, Any]]) -> None:
        for tool in offered:
            # A function's schema only lets the model ask for a call, which then comes here to be checked.
            if isinstance(tool, dict) and not tool.keys() & {"function", "parameters", "input_schema", "properties"}:
                kind = tool.get("type") or next(iter(tool), "")
                if kind not in self._provider_tools:
                    raise UnsupportedError(
                        f"the tool {kind!r} may be run by the model's provider, where it cannot be checked. "
                        f"To permit it, pass provider_tools=[{kind!r}] to ForebearMiddleware"
                    )


def _record_turn(run: Run, scope: Scope, response: ModelResponse[Any]) -> ModelResponse[Any]:
    parents: Sequence[str] = scope.inputs
    # A model may keep and reuse its message, and recording gives the message an id.
    response.result = [message.model_copy() for message in response.result]
    for message in response.result:
        parents = [run.transcript.made(message, parents, run.agent)]
    run.answer = list(parents)
    return response


def _dispatch(run: Run, request: ToolCallRequest) -> Steps[Dispatch]:
    messages: Sequence[BaseMessage] = request.state["messages"]
    turn = turn_before(messages, len(messages))
    calls = () if turn is None else getattr(messages[turn], "tool_calls", ())
    if turn is None or all(call["id"] != request.tool_call["id"] for call in calls):
        # A middleware made this call up, and could have read any message to do so.
        inputs = yield from run.transcript.history(messages, run.prompt)
    elif not all(inputs := run.transcript.known([messages[turn]])):
        inputs = [(yield from run.transcript.history(messages, run.prompt))[turn]]
    dispatch = Dispatch(run, request.tool, inputs, call_key(inputs[-1] if inputs else "", request.tool_call["id"]))
    if request.tool is not None and not tools.passes_through_run(request.tool):
        yield from dispatch.authorize(request.tool.name, request.tool_call["args"])
    return dispatch


def _refusal(dispatch: Dispatch, request: ToolCallRequest) -> ToolMessage | None:
    call = dispatch.call
    return None if call is None or call.allowed else tools.refusal(call, request.tool_call["id"] or "")


@contextmanager
def _dispatching(dispatch: Dispatch) -> Iterator[None]:
    try:
        with (
            holding(tools.current_dispatch, dispatch),
            nullcontext() if dispatch.call is None else tools.running(dispatch.call),
        ):
            yield
    except GraphBubbleUp:
        raise  # An interrupt is no outcome: the tool runs, and is checked, again on resuming.
    except BaseException as error:
        if dispatch.call is not None:
            _note(dispatch, dispatch.call.record_failure(error))
        raise


def _record_response(dispatch: Dispatch, request: ToolCallRequest, response: Any) -> Steps[Any]:
    run, call = dispatch.run, dispatch.call
    parents = dispatch.inputs if call is None else call.consumed
    for message in _messages(response):
        if isinstance(message, ToolMessage) and message.tool_call_id == request.tool_call["id"]:
            _note(dispatch, run.transcript.made(message, parents, run.agent, call))
            call = None
        else:
            run.transcript.rewritten(message, (), run.agent, parents)
    if call is not None:  # A Command that hands off to the parent graph need not hold a message.
        _note(dispatch, call.record_result(""))
    if len(parents) > len(dispatch.inputs):
        # No checkpoint shows what else the tool read, such as a sub-agent's answer.
        yield from run.session.flush_steps()
    return response


def _note(dispatch: Dispatch, node: str) -> None:
    dispatch.run.answer.append(node)
    dispatch.run.transcript.note_outcome(dispatch.key, node)


def _messages(response: Any) -> Iterator[BaseMessage]:
    for item in response if isinstance(response, list) else [response]:
        if isinstance(item, Command) and isinstance(item.update, dict):
            yield from _messages(item.update.get("messages", []))
        elif isinstance(item, BaseMessage) and item.type != "remove":
            yield item
