import pytest
from adk.harness import Chat, Tools, agent, call, content, isolated, texts
from google.adk import Context, Event, Workflow
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.tools import FunctionTool, ToolContext
from google.adk.workflow import START, JoinNode
from pydantic import BaseModel
from support import graph

import forebear


def workflow(*edges) -> Workflow:
    return Workflow(name="flow", edges=list(edges))


async def test_a_chain_passes_each_output_on(session):
    tools = Tools()
    first = agent("first", call("approve"), "one", tools=tools.all)
    await Chat(
        workflow((START, first, agent("second", "two"), agent("third", call("pay"), "three", tools=tools.all)))
    ).say()

    assert tools.ran == ["approve", "pay"]
    nodes = graph(session)
    assert texts(nodes.one("two", role="assistant").parents) == {"one"}
    assert nodes.one("hello") in nodes.one(tool="approve").parents[0].parents
    assert [node.text for node in nodes if node.role == "user"] == ["hello"]


async def test_branches_stay_apart_until_the_join(session):
    tools, join = Tools(), JoinNode(name="join")
    left = agent("left", call("approve"), "same", tools=tools.all), agent("left2", "same")
    right = (
        agent("right", call("fetch"), "same", tools=tools.all),
        agent("right2", call("pay"), "same", tools=tools.all),
    )
    last = agent("last", call("pay"), call("send"), "done", tools=tools.all)
    await Chat(workflow((START, *left, join), (START, *right, join), (join, last))).say()

    nodes = graph(session)
    assert {(n.agent, n.tool) for n in nodes if n.evidence} == {
        ("left", "approve"),
        ("right", "fetch"),
        ("last", "pay"),
    }
    assert {node.agent for node in nodes.one("same", agent="left2").ancestors()} == {"", "left"}
    first_call = nodes.one(tool="pay", agent="last").parents[0]
    assert {node.agent for node in first_call.parents if node.role != "system"} == {"left2", "right2"}


async def test_a_node_that_two_branches_reach_runs_on_each_alone(session):
    tools = Tools()
    left = agent("left", call("approve"), "same", tools=tools.all)
    right = agent("right", "same")
    last = agent("last", "last 1", "last 2", output_key="out")

    def sink() -> None: ...

    await Chat(workflow((START, left, last), (START, right, last), (last, sink))).say()
    replies = [node for node in graph(session) if node.text.startswith("last") and node.parents[0].agent != "last"]
    sources = [{n.agent for n in node.ancestors()} & {"left", "right"} for node in replies]
    assert {"left"} in sources and {"right"} in sources and {"left", "right"} not in sources


def function_router(ctx: Context, choice: str) -> None:
    ctx.route = choice


def event_router(choice: str):
    yield Event(route=choice)


def tool_router(tool_context: ToolContext) -> str:
    """Routes."""
    tool_context.actions.route = tool_context.state["choice"]
    return "routed"


@pytest.mark.parametrize("router", ["function_router", "event_router", "tool_router"])
async def test_the_chosen_branch_inherits_the_routing_decision(session, router):
    routers = {
        "function_router": function_router,
        "event_router": event_router,
        "tool_router": agent("router", call("tool_router"), "decided", tools=[tool_router]),
    }
    chosen, other, last = isolated("chosen", "chosen ran"), agent("other"), agent("last", "done")
    flow = workflow(
        (START, routers[router]), (routers[router], {"a": chosen, "b": other}), (chosen, last), (other, last)
    )
    await Chat(flow).say(state_delta={"choice": "a"})

    assert other.model.requests == []
    nodes = graph(session)
    assert {nodes.one(tool=router), nodes.one(origin="outside")} <= nodes.one("chosen ran").ancestors()
    assert nodes.one("chosen ran") in nodes.one("done").parents


async def test_a_function_node_is_checked_with_its_bound_arguments(session):
    def prepare(node_input: str, ctx: Context, limit: int = 5) -> str:
        ctx.state["note"] = "noted"
        return node_input.upper()

    def announce():
        return Event(message="announced", state={"other": "also noted"})

    reader = isolated("reader", "done", instruction="{note} {other}")
    chat = await Chat(workflow((START, agent("first", "one"), prepare, announce, reader))).say()

    assert (await chat.stored()).state == {"note": "noted", "other": "also noted"}
    nodes = graph(session)
    result = nodes.one(tool="prepare")
    assert result.args == {"node_input": "one", "limit": 5} and texts(result.parents) >= {"one"}
    assert {result, nodes.one(tool="announce")} <= nodes.one("done").ancestors()
    assert nodes.one("announced").parents == [nodes.one(tool="announce")]


@pytest.mark.parametrize("as_node", [lambda function: function, FunctionTool], ids=["function", "tool"])
async def test_a_denied_node_stops_the_workflow(session, as_node):
    tools, last = Tools(), agent("last")
    with pytest.raises(forebear.Blocked, match="not approved"):
        await Chat(workflow((START, agent("first", "{}"), as_node(tools.pay), last))).say()
    assert tools.ran == [] and last.model.requests == []


async def test_a_tool_node_is_evidence(session):
    tools = Tools()

    def approve(amount: int, tool_context: ToolContext) -> dict:
        """Approves."""
        tool_context.state["approved"] = amount
        return {"ok": True}

    payer = agent("payer", call("pay"), "done", tools=tools.all)
    chat = await Chat(workflow((START, agent("first", '{"amount": 3}'), FunctionTool(approve), payer))).say()
    assert tools.ran == ["pay"] and (await chat.stored()).state == {"approved": 3}
    assert graph(session).one(tool="approve").args == {"amount": 3}


class Order(BaseModel):
    amount: int


async def test_schemas_nested_workflows_and_task_nodes(session):
    inner = Workflow(name="inner", edges=[(START, agent("parser", '{"amount": 3}', output_schema=Order))])
    task = agent("task", call("finish_task", result="finished"), mode="task", input_schema=Order, output_key="out")
    await Chat(workflow((START, inner, task, agent("last", "done", instruction="{out}")))).say()

    nodes = graph(session)
    assert nodes.one(tool="finish_task") in nodes.one("done").parents
    assert {"hello", '{"amount": 3}'} <= texts(nodes.one(tool="finish_task").ancestors())


async def test_a_cycle_follows_each_round(session):
    writer = agent("writer", "draft 1", "draft 2")

    def judge(node_input: str):
        return Event(output=f"judged {node_input}", route="again" if node_input == "draft 1" else "done")

    flow = workflow((START, writer, judge), (judge, {"again": writer, "done": agent("last", "the end")}))
    await Chat(flow).say()
    nodes = graph(session)
    assert texts(nodes.one("the end").parents) == {'{"result":"judged draft 2"}'}
    assert nodes.one("judged draft 1") in nodes.one("draft 2", role="assistant").parents


async def test_each_turn_starts_from_its_own_message(session):
    chat = Chat(workflow((START, agent("only", "r1", "r2"))))
    message = content("same", "user")
    for _ in range(2):
        async for _ in chat.runner.run_async(**chat.where, new_message=message):
            pass
    nodes = graph(session)
    first, second = ({p for p in nodes.one(text).parents if p.role == "user"} for text in ("r1", "r2"))
    assert len(first) == len(second) == 1 and first != second


async def test_resuming_a_paused_workflow_is_refused_rather_than_guessed(session):
    task = agent("task", "which one?", call("finish_task", result="x"), mode="task")
    chat = await Chat(workflow((START, agent("first", "one"), task))).say()
    with pytest.raises(forebear.UnsupportedError, match="resuming a Workflow"):
        await chat.say("the second")


async def test_streamed_output_reaches_the_next_node_and_state(session):
    flow = workflow((START, agent("first", "one", output_key="note"), agent("second", "two", instruction="{note}")))
    await Chat(flow).say(run_config=RunConfig(streaming_mode=StreamingMode.SSE))
    assert texts(graph(session).one("two", role="assistant").ancestors()) == {"hello", "one"}
