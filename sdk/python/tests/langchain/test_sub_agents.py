import contextvars
import functools

import pytest
from langchain_core.tools import StructuredTool
from langchain_kit import DESK, agent, ask, blocked, calls, ran
from langgraph.graph import START, MessagesState, StateGraph
from support import POLICY, graph

import forebear
from forebear.langchain import ForebearMiddleware


def as_tool(name, child):
    def delegate() -> str:
        return child.invoke(ask(f"Be {name}"))["messages"][-1].text

    async def adelegate() -> str:
        return (await child.ainvoke(ask(f"Be {name}")))["messages"][-1].text

    return StructuredTool.from_function(delegate, coroutine=adelegate, name=name, description=name)


@pytest.fixture(params=["with the middleware", "without it"])
def helper(request):
    middleware = None if request.param == "with the middleware" else []
    return lambda name, *turns: as_tool(name, agent(*turns, middleware=middleware, name=name))


def test_taint_flows_in(session, invoke, helper):
    invoke(agent(calls("fetch_page"), calls("mailer"), tools=[helper("mailer", calls("send_email", "wipe", "note"))]))
    assert ran == ["fetch_page", "note"]


def test_taint_and_evidence_flow_out_but_not_between_siblings(invoke, helper):
    tools = [
        helper("browser", calls("fetch_page"), calls(("approve", {"id": 7}))),
        helper("mailer", calls("note"), calls("note"), calls("send_email"), calls(("pay", {"id": 7}))),
    ]
    turns = calls("browser", "mailer"), calls("send_email", ("pay", {"id": 7}))
    state = invoke(agent(*turns, tools=tools, middleware=[ForebearMiddleware(POLICY)]))
    assert sorted(ran[:-1]) == ["approve", "fetch_page", "note", "note", "send_email"]
    assert (ran[-1], blocked(state)) == ("pay", ["send_email"])


def test_a_sub_agent_without_the_middleware_is_checked_with_its_own_taint(session, invoke, helper):
    invoke(agent(calls("loner"), tools=[helper("loner", calls("fetch_page"), calls("send_email"))]))
    assert ran == ["fetch_page"]


def test_the_edges_of_a_delegation(session, invoke):
    invoke(agent(calls("helper"), tools=[as_tool("helper", agent(name="helper"))]))
    nodes = graph(session)
    [turn] = nodes.one("Be helper", role="assistant", agent="agent").parents
    assert set(nodes.one(tool="helper").parents) == {turn, nodes.one(role="assistant", agent="helper")}


def test_a_sub_agent_cannot_escape_to_another_policy(session, invoke):
    lax = agent(calls("wipe"), middleware=[ForebearMiddleware("allow.")])
    with pytest.raises(forebear.UnsupportedError, match="another policy"):
        invoke(agent(calls("lax"), tools=[as_tool("lax", lax)]))
    assert ran == []


def test_agents_as_nodes_of_a_graph(session, invoke):
    steps = [("read", agent(calls("fetch_page"), name="reader")), ("write", agent(calls("send_email"), name="writer"))]
    state = invoke(StateGraph(MessagesState).add_sequence(steps).add_edge(START, "read").compile())
    assert blocked(state) == ["send_email"]
    assert not any(node.origin for node in graph(session))


def test_a_script_can_chain_agents_in_a_scope(session, invoke):
    with session.inputs():
        answer = invoke(agent(calls("fetch_page")))["messages"][-1].text
        assert blocked(invoke(agent(calls("send_email")), ask(answer))) == ["send_email"]
    assert blocked(invoke(agent(calls("send_email")))) == []


@pytest.mark.parametrize("job", ["an agent", "an agent with its own policy", "a tool"])
def test_what_a_tool_starts_on_its_own_thread_needs_its_context(session, invoke, start, job):
    def mail():
        if job == "a tool":
            return DESK["send_email"].invoke(calls("send_email").tool_calls[0])
        own = [ForebearMiddleware(POLICY)] if job == "an agent with its own policy" else []
        return agent(calls("send_email"), middleware=own).invoke(ask())

    failures = []

    def errand() -> str:
        failures.append(start(mail).exception())
        failures.append(start(functools.partial(contextvars.copy_context().run, mail)).exception())
        return "done"

    tool = StructuredTool.from_function(errand, description="Mails from a thread.")
    invoke(agent(calls("fetch_page"), calls("errand"), tools=[tool]))
    assert ran == ["fetch_page"]
    assert ("'errand'" in str(failures[0]), failures[1]) == (True, None)
    start(mail).result()
    assert ran == ["fetch_page", "send_email"]
