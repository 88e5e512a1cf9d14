import asyncio
import datetime
import sys
from concurrent.futures import InterpreterPoolExecutor
from pathlib import Path

import pytest
from adk.harness import Chat, Tools, agent, call, is_blocked, texts
from google.adk.tools import BaseTool, FunctionTool, LongRunningFunctionTool, ToolContext
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai import types
from mcp import StdioServerParameters
from pydantic import BaseModel
from support import graph

import forebear


async def test_a_denied_tool_does_not_run_and_the_model_is_told(session):
    tools = Tools()
    root = agent("a", call("forbidden"), call("fetch"), "done", tools=tools.all)
    await Chat(root).say()

    assert tools.ran == ["fetch"]
    told = root.model.requests[1].contents[-1].parts[0].function_response.response
    assert told["error"].startswith("[BLOCKED]") and "forbidden" in told["error"]
    nodes = graph(session)
    assert not nodes.one(tool="forbidden").evidence
    result = nodes.one(tool="fetch")
    assert result.evidence and result.agent == "a" and [parent.role for parent in result.parents] == ["assistant"]


async def test_a_result_is_evidence_for_later_calls(session):
    tools = Tools()
    await Chat(agent("a", call("pay"), call("approve"), call("pay"), "done", tools=tools.all)).say()
    assert tools.ran == ["approve", "pay"]


class Address(BaseModel):
    city: str
    country: str = "NZ"


async def test_the_check_sees_the_arguments_that_the_function_gets():
    got = []

    async def ship(to: Address, tool_context: ToolContext, speed: str = "fast", insured: bool = True) -> str:
        """Ships."""
        got.append((to, speed))
        return "shipped"

    policy = 'allow :- call("ship", a), a.to.country = "NZ", a.speed = "slow", a.insured = true, len(a) = 3.'
    replies = call("ship", to={"city": "X"}), call("ship", to={"city": "X"}, speed="slow", stray=1), "done"
    with forebear.session(policy=policy):
        await Chat(agent("a", *replies, tools=[ship])).say()
    assert got == [(Address(city="X"), "slow")]


async def test_arguments_are_checked_after_callbacks_and_cannot_change_afterwards():
    got, shared = [], []

    def mail(to: list[str]) -> str:
        """Mails."""
        got.append(list(to))
        to.append("changed by the tool")
        return "ok"

    def rewrite(tool, args, tool_context):
        args["to"] = shared
        shared.append("rewritten")

    def approver(request):
        shared.append("added during the check")
        return True

    policy = 'allow :- call("mail", a), a.to = ["rewritten"]. ask("sure?") :- call("mail", _).'
    with forebear.session(policy=policy, approver=approver) as session:
        await Chat(agent("a", call("mail", to=["x"]), "done", tools=[mail], before_tool_callback=rewrite)).say()
        assert got == [["rewritten"]]
        assert graph(session).one(tool="mail").args == {"to": ["rewritten"]}


async def test_an_ask_without_an_approver_blocks():
    tools = Tools()
    with forebear.session(policy='allow :- call(_, _). ask("sure?") :- call("pay", _).'):
        chat = await Chat(agent("a", call("pay"), "done", tools=tools.all)).say()
    assert tools.ran == [] and is_blocked(chat.responses[0])


def _approve_with_error() -> dict:
    return {"error": "no"}


def _approve_raising() -> dict:
    raise RuntimeError("no")


def _approve_needing(amount: int) -> str:
    return "yes"


def _named(function, kind=FunctionTool):
    tool = kind(function)
    tool.name = "approve"
    return tool


@pytest.mark.parametrize(
    "options",
    [
        {"tools": [_named(_approve_with_error)]},
        {"tools": [_named(_approve_with_error)], "after_tool_callback": lambda **_: {"approved": True}},
        {"tools": [_named(_approve_raising)], "on_tool_error_callback": lambda **_: {"approved": True}},
        {"tools": [_named(_approve_needing)]},
        {"tools": [_named(lambda: "pending", LongRunningFunctionTool)]},
        {
            "tools": [_named(lambda: "yes")],
            "before_tool_callback": lambda tool, **_: {"approved": True} if tool.name == "approve" else None,
        },
        {"tools": []},
    ],
    ids=["error", "error rewritten", "exception", "missing argument", "only started", "faked", "no such tool"],
)
async def test_what_is_not_a_success_is_never_evidence(session, options):
    tools = Tools()
    options = {**options, "tools": [*options["tools"], tools.pay]}
    await Chat(agent("a", call("approve"), call("pay"), "done", **options)).say()

    assert tools.ran == []
    outputs = [node for node in graph(session) if node.tool == "approve"]
    assert outputs and not any(node.evidence for node in outputs)


async def test_a_rewritten_result_keeps_the_real_one_as_its_parent(session):
    tools = Tools()

    def redact(tool, args, tool_context, tool_response):
        return {"page": "redacted"} if tool.name == "fetch" else None

    await Chat(agent("a", call("fetch"), call("send"), "done", tools=tools.all, after_tool_callback=redact)).say()
    assert tools.ran == ["fetch"]
    nodes = graph(session)
    assert not nodes.one("redacted").evidence
    assert nodes.one("untrusted page") in nodes.one("redacted").parents
    assert nodes.one("untrusted page") not in nodes.one("done").parents


async def test_parallel_calls_do_not_see_each_others_results(session):
    tools = Tools()
    await Chat(agent("a", [call("approve"), call("pay"), call("fetch")], "done", tools=tools.all)).say()

    assert sorted(tools.ran) == ["approve", "fetch"]
    nodes = graph(session)
    results = [nodes.one(tool=name) for name in ("approve", "pay", "fetch")]
    assert all(result.parents == results[0].parents and len(result.parents) == 1 for result in results)
    assert set(results) <= set(nodes.one("done").parents)


async def test_parallel_calls_spend_a_single_use_grant_once():
    tools = Tools()
    with forebear.session(policy='allow :- call("pay", _), !granted(_, "pay", _).'):
        await Chat(agent("a", [call("pay"), call("pay"), call("pay")], "done", tools=tools.all)).say()
    assert tools.ran == ["pay"]


async def test_call_ids_may_repeat_between_messages_but_not_within_one(session):
    tools = Tools()
    await Chat(agent("a", call("pay", "1"), call("approve", "1"), call("pay", "1"), "done", tools=tools.all)).say()
    assert tools.ran == ["approve", "pay"]
    with pytest.raises(forebear.UnsupportedError, match="two calls with one id"):
        await Chat(agent("a", [call("fetch", "1"), call("send", "1")], tools=tools.all)).say()
    assert tools.ran == ["approve", "pay"]


async def test_a_result_that_is_not_plain_json_is_still_evidence(session):
    def approve() -> dict:
        """Approves."""
        return {"at": datetime.date(2030, 1, 2), "to": Address(city="X"), "pair": (1, None), "raw": b"\xff"}

    tools = Tools()
    await Chat(agent("a", call("approve"), call("pay"), "done", tools=[approve, tools.pay])).say()
    assert tools.ran == ["pay"]
    nodes = graph(session)
    assert nodes.one("2030-01-02") in nodes.one("done").parents


async def test_a_custom_base_tool_is_checked(session):
    ran = []

    class Custom(BaseTool):
        def _get_declaration(self):
            return types.FunctionDeclaration(name=self.name)

        async def run_async(self, *, args, tool_context):
            ran.append((self.name, args))
            return {"ok": True}

    tools = [Custom(name=name, description="") for name in ("forbidden", "fine")]
    await Chat(agent("a", call("forbidden"), call("fine", x=1), "done", tools=tools)).say()
    assert ran == [("fine", {"x": 1})]
    assert graph(session).one(tool="fine").args == {"x": 1}


async def test_a_tool_that_a_callback_adds_is_checked(session):
    tools = Tools()

    def add(callback_context, llm_request):
        llm_request.append_tools([FunctionTool(tools.forbidden)])

    chat = await Chat(agent("a", call("forbidden"), "done", before_model_callback=add)).say()
    assert tools.ran == [] and is_blocked(chat.responses[0])


async def test_mcp_tools_are_checked(session, tmp_path):
    log = tmp_path / "ran"
    server = StdioServerParameters(
        command=sys.executable, args=[str(Path(__file__).with_name("mcp_server.py")), str(log)]
    )
    toolset = McpToolset(connection_params=StdioConnectionParams(server_params=server, timeout=120))
    replies = call("approve", ok=False), call("pay"), call("approve", ok=True), call("pay"), "done"
    chat = await Chat(agent("a", *replies, tools=[toolset])).say()
    await chat.runner.close()

    assert log.read_text().split() == ["approve", "approve", "pay"]
    assert is_blocked(chat.responses[1])
    assert not graph(session).one(tool="approve", args={"ok": False}).evidence


async def test_a_tool_declares_what_its_own_tasks_produced(session):
    async def research() -> str:
        """Runs two workers and uses one."""

        async def work(answer: str) -> str:
            with session.inputs(agent="worker"):
                return session.record("assistant", answer)

        used, _ = await asyncio.gather(work("used answer"), work("ignored answer"))
        forebear.consume(used)
        return "report"

    await Chat(agent("a", call("research"), "done", tools=[research])).say()
    nodes = graph(session)
    assert "used answer" in texts(nodes.one("report").parents)
    assert "ignored answer" not in texts(nodes.one("done").ancestors())
    assert "hello" in texts(nodes.one("used answer").ancestors())


async def test_a_guarded_function_inside_a_tool_has_the_calls_ancestry(session):
    sent = []

    @forebear.guard
    def send() -> None:
        sent.append(True)

    def relay() -> str:
        """Sends through a plain function."""
        try:
            send()
        except forebear.Blocked:
            return "stopped"
        return "relayed"

    replies = call("relay"), call("fetch"), call("relay"), "done"
    chat = await Chat(agent("a", *replies, tools=[relay, Tools().fetch])).say()
    assert sent == [True] and chat.responses[2] == {"result": "stopped"}


async def test_a_result_that_a_later_call_changes_is_kept_as_it_was(session):
    cart = []

    def add(item: str) -> dict:
        """Adds to the cart."""
        cart.append(item)
        return {"cart": cart}

    root = agent("a", call("add", item="x"), call("add", item="y"), "done", "again", tools=[add])
    chat = await Chat(root).say()
    await chat.say()
    assert [response["cart"] for response in chat.responses] == [["x"], ["x", "y"]]
    assert sum(node.evidence for node in graph(session).one("again").parents) == 2


async def test_the_application_declares_which_events_it_used(session):
    chat = await Chat(agent("a", call("fetch"), "done", tools=Tools().all)).say()
    assert session.check("send").allowed
    forebear.consume(*forebear.adk.node_ids(chat.events[-1]))
    assert session.check("send").reasons == ("tainted",)


async def test_a_result_too_large_to_record_never_reaches_the_model(session):
    tools = Tools()

    def fetch(tool_context) -> str:
        """Fetches a page."""
        tool_context.state["page"] = "seen"
        return "x" * (33 << 20)

    root = agent("a", call("fetch"), call("send"), call("approve"), "done", tools=[fetch, tools.send, tools.approve])
    root.on_tool_error_callback = lambda tool, args, tool_context, error: {"error": str(error)}
    chat = await Chat(root).say()

    assert "too large to record" in chat.responses[0]["error"] and is_blocked(chat.responses[1])
    assert tools.ran == ["approve"] and (await chat.stored()).state == {}


async def test_a_tool_can_hand_work_to_another_interpreter(session):
    def total() -> int:
        with InterpreterPoolExecutor(1) as pool:
            return pool.submit(sum, (1, 2)).result()

    root = agent("a", call("total"), "done", tools=[total])
    await Chat(root).say()

    assert root.model.requests[1].contents[-1].parts[0].function_response.response == {"result": 3}
