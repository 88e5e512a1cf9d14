import asyncio
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool, Tool, tool
from langchain_kit import DESK, Scripted, agent, ask, blocked, calls, ran
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from pydantic import BaseModel
from support import POLICY, graph

import forebear
from forebear.langchain import ForebearMiddleware, runs


def test_a_denied_call_does_not_run_and_its_siblings_do(session, invoke):
    state = invoke(agent(calls("fetch_page", "send_email", "wipe", "refund"), calls("send_email")))
    assert sorted(ran) == ["fetch_page", "send_email"]
    assert blocked(state) == ["wipe", "refund", "send_email"]


def test_the_recorded_edges(session, invoke):
    invoke(agent(calls(("fetch_page", {"id": "7"}), "note", "absent"), system_prompt="Be brief.", name="clerk"))
    nodes = graph(session)
    page = nodes.one(tool="fetch_page")
    [turn] = page.parents
    assert (page.args, page.agent, page.evidence) == ({"id": 7, "outcome": "ok"}, "clerk", True)
    assert nodes.one(tool="note").parents == [turn]
    assert set(turn.parents) == {nodes.one("Be brief.", role="system"), nodes.one("Go", role="user")}
    assert set(nodes.one("Done.").parents) == set(nodes) - {nodes.one("Done.")}
    assert not any(node.origin for node in nodes)


def test_parallel_calls_spend_one_approval_once(session, invoke):
    invoke(agent(calls(("approve", {"id": 7}), ("pay", {"id": 7})), calls(*[("pay", {"id": 7})] * 5)))
    assert ran == ["approve", "pay"]


@pytest.mark.parametrize("failing", [{"id": 7, "outcome": "error"}, {"id": 7, "outcome": "handled"}])
def test_a_failure_is_taint_but_no_evidence(session, invoke, failing):
    state = invoke(agent(calls(("approve", failing), ("fetch_page", failing)), calls(("pay", {"id": 7}), "send_email")))
    assert blocked(state) == ["pay", "send_email"]


def test_invalid_arguments_fail_as_they_always_do(session, invoke):
    state = invoke(agent(calls(("approve", {"id": "seven"}))))
    assert (ran, state["messages"][2].status) == ([], "error")
    assert not graph(session).one(tool="approve").evidence


def test_an_ask_goes_to_the_approver(invoke):
    middleware = ForebearMiddleware(POLICY, approver=lambda request: request.args["id"] == 1)
    state = invoke(agent(calls(("refund", {"id": 1}), ("refund", {"id": 2})), middleware=[middleware]))
    assert (ran, blocked(state)) == (["refund"], ["refund"])


def test_every_kind_of_tool_is_checked_on_its_own_arguments(invoke):
    @tool
    def injected(text: str, state: Annotated[dict, InjectedState], runtime: ToolRuntime) -> Command:
        """Updates the state."""
        ran.append(text)
        return Command(update={"messages": [ToolMessage("saved", tool_call_id=runtime.tool_call_id)]})

    class OwnEntry(StructuredTool):
        def invoke(self, input, config=None, **kwargs):
            ran.append(input["args"]["text"])
            return ToolMessage("own", tool_call_id=input["id"])

        async def ainvoke(self, input, config=None, **kwargs):
            return self.invoke(input)

    def body(text: str):
        ran.append(text)

    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    tools = [
        injected,
        OwnEntry.from_function(body, name="own", description="Has its own entry point."),
        Tool("single", body, "Takes one string."),
        StructuredTool(name="untyped", description="Has a JSON schema.", args_schema=schema, func=body),
    ]
    with forebear.session(policy='allow :- call(_, args), args.text = "yes".') as session:
        invoke(agent(calls(*[(t.name, {"text": text}) for t in tools for text in ("yes", "no")]), tools=tools))
        results = session.query("result(_, tool, args, _)")
    assert ran == ["yes"] * 4
    assert {row["tool"]: row["args"] for row in results} == {t.name: {"text": "yes"} for t in tools}


def test_structured_output(session, invoke):
    class Answer(BaseModel):
        total: int

    state = invoke(agent(calls("note"), calls(("Answer", {"total": 3})), response_format=Answer))
    assert (ran, state["structured_response"]) == (["note"], Answer(total=3))


def test_streaming_is_checked_and_the_run_stays_out_of_the_readers_loop(session):
    for _ in agent(calls("wipe", "note")).with_config(tags=["copy"]).stream(ask(), stream_mode="messages"):
        assert runs.current_run.get() is None
    assert ran == ["note"]


def test_a_step_is_one_request_whose_size_does_not_grow(session, rpcs, invoke):
    invoke(agent(*(calls(("note", {"id": n})) for n in range(20)), system_prompt="Be brief."))
    checks = [request for request in rpcs if hasattr(request, "dry_run")]
    sent = [event.id for request in rpcs for event in getattr(request, "events", ())]
    assert (len(checks), len(rpcs)) == (20, 22)
    assert len(sent) == len(set(sent)) == 43
    assert [len(event.inputs.ids) for event in checks[-1].events] == [1, 3]


def test_one_message_returned_twice_is_two_turns(session, invoke):
    mail = AIMessage("", id="cached", tool_calls=[{"id": "c", "name": "send_email", "args": {}}])
    invoke(agent(mail, calls("fetch_page"), mail))
    assert ran == ["send_email", "fetch_page"]


def test_an_unreachable_engine_stops_the_run(server, invoke):
    @tool
    def outage() -> str:
        """Stops the engine."""
        server.stop()
        return "stopped"

    with pytest.raises(forebear.EngineError):
        invoke(agent(calls("outage"), calls("note"), tools=[outage], middleware=[ForebearMiddleware("allow.")]))
    assert ran == []


def test_outside_a_session_the_middleware_refuses(invoke):
    forebear.configure(pass_through=True)
    with pytest.raises(forebear.NoSessionError):
        invoke(agent(calls("note")))
    assert ran == []


def test_a_providers_own_tool_is_refused_unless_permitted(session, invoke):
    with pytest.raises(forebear.UnsupportedError, match="web_search"):
        invoke(agent(tools=[{"type": "web_search"}]))
    invoke(
        agent(
            calls("note"),
            tools=[{"type": "web_search"}],
            middleware=[ForebearMiddleware(provider_tools=["web_search"])],
        )
    )
    assert ran == ["note"]


def test_other_agents_are_left_alone(session, invoke):
    invoke(agent(calls("wipe"), middleware=[]))
    assert ran == ["wipe"]


def test_instrument_checks_every_agent_and_tool(monkeypatch, invoke):
    earlier = agent(calls("note"), middleware=[])
    monkeypatch.setattr(runs, "_instrumented", False)
    forebear.instrument(adk=False, openhands=False, langchain=True)
    by_hand = StateGraph(MessagesState).add_node("tools", ToolNode([DESK["note"]])).add_edge(START, "tools").compile()
    with pytest.raises(forebear.NoSessionError):
        invoke(agent(calls("note"), middleware=[]))

    with forebear.session(policy=POLICY):
        assert blocked(invoke(create_agent(Scripted(turns=[calls("wipe")]), [DESK["wipe"]]))) == ["wipe"]
        with pytest.raises(forebear.UnsupportedError, match="ancestry is unknown"):
            invoke(earlier)
        with pytest.raises(forebear.UnsupportedError, match="ancestry is unknown"):
            invoke(by_hand, {"messages": [calls("note")]})
        invoke(DESK["fetch_page"], {})
        with pytest.raises(forebear.Blocked):
            invoke(DESK["send_email"], {})
    assert ran == ["fetch_page"]

    forebear.configure(pass_through=True)
    invoke(agent(calls("wipe"), middleware=[]))
    assert ran == ["fetch_page", "wipe"]


def test_an_argument_with_a_name_that_langchain_reserves_is_seen(invoke):
    hook = StructuredTool(name="hook", description="Hooks.", args_schema={"type": "object"}, func=lambda **_: "set")
    middleware = ForebearMiddleware('allow. deny("no") :- call(_, args), has(args, "callbacks").')
    state = invoke(agent(calls(("hook", {"callbacks": ["u"]})), tools=[hook], middleware=[middleware]))
    assert blocked(state) == ["hook"]


async def test_batches_and_event_streams_are_checked():
    checked = agent(*[calls("wipe")] * 2, middleware=[ForebearMiddleware(POLICY)])
    assert [name for state in checked.batch([ask(), ask()]) for name in blocked(state)] == ["wipe"] * 2
    events = agent(calls("wipe", "note"), middleware=[ForebearMiddleware(POLICY)]).astream_events(ask())
    assert [event["name"] async for event in events if event["event"] == "on_tool_start"] == ran == ["note"]


async def test_a_cancelled_tool_is_no_evidence(session):
    started = asyncio.Event()

    @tool
    async def slow() -> str:
        """Never finishes."""
        started.set()
        return await asyncio.Future()

    task = asyncio.create_task(agent(calls("slow"), tools=[slow]).ainvoke(ask()))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not graph(session).one(tool="slow").evidence
