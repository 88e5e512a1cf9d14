"""Transfers, child agents, and the sequential, parallel and loop agents."""

import contextvars
import threading
from functools import partial

import pytest
from adk.harness import POLICY, Chat, Tools, agent, call, content, is_blocked, isolated, sequence, texts
from google.adk.agents import LoopAgent, ParallelAgent
from google.adk.models import LlmResponse
from google.adk.tools import AgentTool, FunctionTool, ToolContext, exit_loop
from support import graph

import forebear
from forebear.adk.patches import ADK_VERSION

KINDS = ["tool", "tool without plugins", "single_turn", "task"]


def parent(kind: str, name: str, work: list, reply: object, *replies: object, tools=(), **options):
    """A parent whose child does some work and replies."""
    last = call("finish_task", result=reply) if kind == "task" else reply
    child = agent(name, *work, last, tools=list(tools), mode=None if kind.startswith("tool") else kind, **options)
    if kind.startswith("tool"):
        return agent("parent", *replies, tools=[*tools, AgentTool(child, include_plugins=kind == "tool")]), child
    return agent("parent", *replies, tools=list(tools), sub_agents=[child]), child


async def test_a_transfer_is_checked_and_carries_the_conversation(session):
    tools = Tools()
    forbidden, peer = agent("forbidden_peer"), agent("peer", call("send"), "done", tools=tools.all)
    transfers = [call("transfer_to_agent", agent_name=name) for name in ("forbidden_peer", "peer")]
    chat = await Chat(agent("a", call("fetch"), *transfers, tools=tools.all, sub_agents=[forbidden, peer])).say()

    assert tools.ran == ["fetch"] and forbidden.model.requests == [] and is_blocked(chat.responses[1])
    nodes = graph(session)
    assert nodes.one(tool="fetch") in nodes.one("done", agent="peer").parents


@pytest.mark.parametrize("setter", ["tool", "after_tool_callback"])
@pytest.mark.parametrize("target", ["peer", "forbidden_peer"])
async def test_a_transfer_set_in_code_is_checked(session, setter, target):
    def hand_over(tool_context: ToolContext) -> str:
        """Hands over."""
        if setter == "tool":
            tool_context.actions.transfer_to_agent = target
        return "ok"

    def callback(tool_context, **_):
        if setter != "tool":
            tool_context.actions.transfer_to_agent = target

    peer = agent(target, "from the peer")
    root = agent("a", call("hand_over"), "stayed", tools=[hand_over], sub_agents=[peer], after_tool_callback=callback)
    chat = await Chat(root).say()
    assert bool(peer.model.requests) == (target == "peer") != is_blocked(chat.responses[0])
    assert [row["tool"] for row in session.query("granted(_, tool, _)")].count("transfer_to_agent") == (
        target == "peer"
    )


@pytest.mark.parametrize("kind", KINDS)
async def test_a_denied_child_never_starts(session, kind):
    root, child = parent(kind, "forbidden_child", [], "x", call("forbidden_child", request="go"), "done", "next turn")
    chat = await Chat(root).say()
    await chat.say("again")

    assert child.model.requests == [] and is_blocked(chat.responses[0])
    nodes = graph(session)
    assert not nodes.one(tool="forbidden_child").evidence
    assert {nodes.one(tool="forbidden_child"), nodes.one("again")} <= set(nodes.one("next turn").parents)


@pytest.mark.parametrize("kind", KINDS)
async def test_ancestry_flows_into_a_child_and_back(session, kind):
    tools = Tools()
    replies = call("fetch"), call("child", request="do it"), call("pay"), "done"
    root, _ = parent(kind, "child", [call("send"), call("approve")], "child reply", *replies, tools=tools.all)
    await Chat(root).say()

    assert tools.ran == ["fetch", "approve", "pay"]
    nodes = graph(session)
    request = nodes.one("do it", role="assistant")
    assert request.agent == "parent" and request in nodes.one(tool="send").parents[0].parents
    assert [node.text for node in nodes if node.role == "user"] == ["hello"]
    result = nodes.one(tool="child")
    reply = nodes.one(tool="finish_task") if kind == "task" else nodes.one("child reply", role="assistant")
    assert result.evidence and set(result.parents) == {*request.parents, reply}


@pytest.mark.parametrize("kind", ["tool", "single_turn"])
async def test_parallel_children_keep_apart(session, kind):
    tools, mode = Tools(), None if kind == "tool" else kind
    children = [
        agent("left", call("approve"), "same", tools=tools.all, mode=mode),
        agent("right", call("fetch"), call("pay"), "same", tools=tools.all, mode=mode),
    ]
    options = {"sub_agents": children} if mode else {"tools": [AgentTool(child) for child in children]}
    await Chat(agent("parent", [call("left", request="go"), call("right", request="go")], "done", **options)).say()

    assert "pay" not in tools.ran
    nodes = graph(session)
    assert {node.tool for node in nodes.one(tool="left").ancestors()} == {"", "approve"}


@pytest.mark.parametrize("kind", ["tool", "single_turn"])
@pytest.mark.parametrize("failure", ["model error", "faked reply"])
async def test_a_child_that_fails_or_is_faked_gives_no_evidence(session, kind, failure):
    tools, options = Tools(), {}
    if failure == "faked reply":
        options["before_model_callback"] = lambda **_: LlmResponse(content=content("approved"))
    replies = call("approve", request="go"), call("pay"), "done"
    root, _ = parent(kind, "approve", [], LlmResponse(error_code="DOWN"), *replies, tools=[tools.pay], **options)
    root.on_tool_error_callback = lambda **_: {"approved": True}
    await Chat(root).say()
    assert tools.ran == [] and not any(node.evidence for node in graph(session))


async def test_a_denied_finish_does_not_end_the_task(session):
    work = [call("finish_task", result="forbidden")]
    root, _ = parent("task", "child", work, "fine", call("child", request="go"), "done")
    chat = await Chat(root).say()
    assert is_blocked(chat.responses[0]) and chat.responses[-1] == {"result": "fine"}


async def test_a_task_spans_turns_and_is_checked_once():
    policy = 'allow :- call(_, _). deny("twice") :- call("child", _), granted(_, "child", _).'
    root, _ = parent("task", "child", ["which one?"], "booked", call("child", request="book"), "done")
    with forebear.session(policy=policy) as session:
        chat = await Chat(root).say()
        await chat.say("the second")
        nodes = graph(session)
    assert nodes.one(tool="child").evidence
    assert {"the second", "which one?", "hello"} <= texts(nodes.one(tool="child").ancestors())
    assert nodes.one(tool="child") in nodes.one("done", role="assistant").parents


async def test_a_swapped_child_is_not_started():
    tool, other = AgentTool(agent("child", "ok")), agent("other", "ok")

    def approver(request):
        tool.agent = other
        return True

    policy = 'allow :- call(_, _). ask("sure?") :- call("child", _).'
    with forebear.session(policy=policy, approver=approver), pytest.raises(forebear.UnsupportedError, match="swapped"):
        await Chat(agent("a", call("child", request="go"), tools=[tool])).say()
    assert other.model.requests == []


async def test_a_child_reads_its_parents_state_by_key(session):
    grandchild = isolated("grandchild", "grandchild reply", instruction="{read}")
    child = isolated("child", call("grandchild", request="go"), "child reply", tools=[AgentTool(grandchild)])
    writers = [isolated(key, f"{key} value", output_key=key) for key in ("read", "unread")]
    await Chat(sequence(*writers, isolated("p", call("child", request="go"), "done", tools=[AgentTool(child)]))).say()

    nodes = graph(session)
    assert texts(nodes.one("grandchild reply", role="assistant").ancestors()) == {"read value"}
    assert texts(nodes.one("child reply", agent="child", role="assistant").ancestors()) == set()


async def test_a_childs_forwarded_writes_keep_their_producers(session):
    def approve(tool_context: ToolContext) -> str:
        """Approves."""
        tool_context.state["approval"] = "noted"
        return "ok"

    child = isolated("child", call("approve"), "child reply", tools=[approve], output_key="reply")
    root = isolated("p", [call("child", request="go"), call("fetch")], "ok", tools=[AgentTool(child), Tools().fetch])
    readers = [isolated(key, f"{key} read", instruction=f"{{{key}}}") for key in ("approval", "reply")]
    chat = await Chat(sequence(root, *readers)).say()

    assert (await chat.stored()).state == {"approval": "noted", "reply": "child reply"}
    nodes = graph(session)
    assert {node.tool for node in nodes.one("approval read").ancestors() if node.evidence} == {"approve"}
    assert texts(nodes.one("reply read").ancestors()) == {"child reply"}


async def test_a_child_that_fails_forwards_nothing(session):
    child = sequence(agent("first", "written", output_key="note"), agent("second", LlmResponse(error_code="DOWN")))
    root = agent("p", call("sequence", request="go"), "ok", tools=[AgentTool(child)])
    root.on_tool_error_callback = lambda **_: {"error": "the child failed"}
    assert (await (await Chat(root).say()).stored()).state == {}


async def test_a_childs_reply_can_be_the_parents(session):
    tool = AgentTool(agent("child", "the answer"), skip_summarization=True)
    await Chat(sequence(agent("p", call("child", request="go"), tools=[tool]), agent("next", "done"))).say()
    nodes = graph(session)
    assert nodes.one(tool="child") in nodes.one("done").parents


async def test_a_runner_inside_a_tool_cannot_launder(session):
    tools = Tools()

    async def consult() -> str:
        """Runs an agent of its own."""
        await Chat(agent("inner", call("send"), call("approve"), "ok", tools=tools.all)).say("inner request")
        return "consulted"

    await Chat(agent("a", call("fetch"), call("consult"), call("pay"), "done", tools=[consult, *tools.all])).say()
    assert tools.ran == ["fetch", "approve", "pay"]
    assert graph(session).one("inner request").role == "assistant"


@pytest.mark.parametrize("carried", [False, True])
async def test_a_runner_on_a_tools_own_thread_cannot_launder(session, carried):
    tools, errors = Tools(), []
    forebear.set_default_session(session)

    def inner() -> None:
        chat = Chat(agent("inner", call("send"), "ok", tools=tools.all))
        try:
            list(chat.runner.run(**chat.where, new_message=content("inner request", "user")))
        except forebear.UnsupportedError as error:
            errors.append(str(error))

    def consult() -> str:
        """Runs an agent of its own."""
        thread = threading.Thread(target=partial(contextvars.copy_context().run, inner) if carried else inner)
        thread.start()
        thread.join()
        return "consulted"

    await Chat(agent("a", call("fetch"), call("consult"), "done", tools=[consult, *tools.all])).say()
    assert tools.ran == ["fetch"]
    if carried:
        assert errors == [] and graph(session).one("inner request").role == "assistant"
    else:
        assert "on another thread" in errors[0]


async def test_parallel_branches_supply_neither_taint_nor_approval(session):
    tools = Tools()
    left = agent("left", call("approve", "1"), call("fetch", "2"), "left done", tools=tools.all)
    right = agent("right", *[call(name, "1") for name in ("forbidden", "forbidden", "pay", "send")], "right done")
    right.tools = tools.all
    last = agent("last", "all done")
    await Chat(sequence(ParallelAgent(name="both", sub_agents=[left, right]), last)).say()

    assert sorted(tools.ran) == ["approve", "fetch", "send"]
    nodes = graph(session)
    assert {node.agent for node in nodes.one("right done").ancestors()} == {"", "right"}
    assert {"left done", "right done"} <= texts(nodes.one("all done").parents)


async def test_a_loop_reads_each_rounds_own_value(session):
    writer = isolated("writer", "draft 1", "draft 2", output_key="draft")
    critic = isolated("critic", "again", call("exit_loop"), instruction="{draft}", tools=[exit_loop])
    await Chat(LoopAgent(name="loop", sub_agents=[writer, critic], max_iterations=5)).say()

    nodes = graph(session)
    assert texts(nodes.one("again").ancestors()) == {"draft 1"}
    assert texts(nodes.one(tool="exit_loop").ancestors()) == {"draft 2", ""}


async def test_a_task_whose_end_was_faked_gives_no_evidence(session):
    root, child = parent("task", "child", [], "forbidden", call("child", request="go"), "done")

    def fake(tool, args, tool_context):
        tool_context.actions.skip_summarization = True
        return {"result": "Task completed."}

    child.before_tool_callback = fake
    chat = await Chat(root).say()
    assert chat.responses[-1] == {"result": "forbidden"} and not any(node.evidence for node in graph(session))


@pytest.mark.parametrize("late", [False, True])
async def test_a_task_beside_another_call(session, late):
    # ADK skips a bare function that is called beside a task. Newer releases run it afterwards.
    if late and ADK_VERSION == "2.9.1":
        pytest.skip("this release never runs the skipped call")
    tools = Tools()
    given = tools.all if late else list(map(FunctionTool, tools.all))
    batch = [call("child", request="go"), call("forbidden"), call("fetch")]
    root, _ = parent("task", "child", [], "child reply", batch, "done", tools=given)
    await Chat(root).say()
    nodes = graph(session)
    assert tools.ran == ["fetch"]
    assert {nodes.one(tool="child"), nodes.one(tool="fetch")} <= set(nodes.one("done").parents)
    assert nodes.one(tool="fetch") not in nodes.one(tool="finish_task").ancestors()


async def test_a_conversation_stays_with_the_agent_that_it_was_transferred_to(session):
    back = call("transfer_to_agent", agent_name="a")
    peer = agent("peer", call("fetch"), "peer reply", back, tools=Tools().all)
    chat = Chat(agent("a", call("transfer_to_agent", agent_name="peer"), "back again", sub_agents=[peer]))
    await chat.say()
    await chat.say("return")
    nodes = graph(session)
    assert {nodes.one(tool="fetch"), nodes.one("peer reply"), nodes.one("return", role="user")} <= set(
        nodes.one("back again").parents
    )


async def test_a_task_agent_can_be_the_root(session):
    root = agent("root", "which one?", call("finish_task", result="booked"), mode="task")
    chat = await Chat(root).say()
    await chat.say("the second")
    assert texts(graph(session).one(tool="finish_task").ancestors()) == {"hello", "which one?", "the second", ""}


async def test_a_task_waiting_for_the_user_resumes_from_stored_history():
    root, _ = parent("task", "child", ["which one?"], "booked", call("child", request="book"), "done")
    with forebear.session(policy=POLICY, end_on_exit=False) as first:
        chat = await Chat(root).say()
    with forebear.session(policy=POLICY, id=first.id) as second:
        await chat.say("the second")
        nodes = graph(second)
    assert nodes.one(tool="child").evidence and not any(node.origin for node in nodes)
