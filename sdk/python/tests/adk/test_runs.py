"""Sessions, services, threads, restarts and failures."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from adk.harness import POLICY, Chat, Tools, agent, call, content, is_blocked, sequence, texts
from google.adk.events import Event
from google.adk.sessions import DatabaseSessionService, InMemorySessionService
from google.adk.tools import LongRunningFunctionTool, ToolContext
from google.genai import types
from support import graph

import forebear

TESTS = Path(__file__).parents[1]


@pytest.fixture(params=["memory", "database"])
async def sessions(request, tmp_path):
    if request.param == "memory":
        yield InMemorySessionService()
    else:
        service = DatabaseSessionService(f"sqlite+aiosqlite:///{tmp_path}/sessions.db")
        yield service
        await service.close()


def python(script: Path, *args: object) -> str:
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [TESTS.parent / "src", TESTS]))}
    done = subprocess.run([sys.executable, script, *map(str, args)], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


async def test_a_run_outside_any_session_is_refused():
    tools = Tools()
    with pytest.raises(forebear.NoSessionError):
        await Chat(agent("a", call("fetch"), "done", tools=tools.all)).say()
    assert tools.ran == []


async def test_pass_through_leaves_adk_as_it_is():
    tools = Tools()
    forebear.configure(pass_through=True)
    chat = await Chat(sequence(agent("a", call("forbidden"), "done", tools=tools.all), agent("b", "seen"))).say()
    assert tools.ran == ["forbidden"] and chat.events[-1].content.parts[0].model_fields_set == {"text"}


async def test_a_default_session_checks_everything():
    tools = Tools()
    forebear.set_default_session(forebear.session(policy=POLICY))
    await Chat(agent("a", call("forbidden"), call("fetch"), "done", tools=tools.all)).say()
    assert tools.ran == ["fetch"]


def test_the_synchronous_runner_is_checked(session):
    tools = Tools()
    chat = Chat(agent("a", call("fetch"), "ok", call("send"), "done", tools=tools.all))
    for _ in range(2):
        chat.events += chat.runner.run(**chat.where, new_message=content("hello", "user"))
    assert tools.ran == ["fetch"] and is_blocked(chat.responses[1])
    nodes = graph(session)
    assert nodes.one(tool="fetch") in nodes.one("done").parents


def test_the_synchronous_runner_needs_a_session():
    chat = Chat(agent("a"))
    with pytest.raises(forebear.NoSessionError):
        list(chat.runner.run(**chat.where, new_message=content("hello", "user")))


@pytest.mark.parametrize("reopened", [False, True])
async def test_a_conversation_continues_over_turns(sessions, reopened):
    tools = Tools()
    first = agent("a", [call("approve"), call("fetch")], "one", "two", "three", tools=tools.all, output_key="note")
    second = agent("b", "b1", "b2", [call("pay"), call("send")], "b3", tools=tools.all, instruction="{note}")
    chat = Chat(sequence(first, second), sessions=sessions)
    session = forebear.session(policy=POLICY, end_on_exit=False)
    for _ in range(3):
        if reopened:
            session = forebear.session(policy=POLICY, id=session.id, end_on_exit=False)
        async with session:
            await chat.say()

    assert sorted(tools.ran) == ["approve", "fetch", "pay"]
    nodes = graph(session)
    assert not any(node.origin for node in nodes)
    assert {"one", "two", "three", "b1", "b2"} <= texts(nodes.one("b3").parents)


async def test_a_database_may_reorder_keys(session):
    class Reordering(InMemorySessionService):
        """As PostgreSQL's JSONB does."""

        async def get_session(self, **where):
            history = await super().get_session(**where)
            for event in history.events if history else ():
                for each in event.get_function_calls():
                    each.args = dict(reversed(each.args.items()))
                for each in event.get_function_responses():
                    each.response = dict(reversed(each.response.items()))
            return history

    def approve(amount: int, by: str) -> dict:
        """Approves a payment."""
        return {"status": "granted", "by": by}

    tools = Tools()
    first = agent("a", call("approve", amount=5, by="ann"), "one", "two", tools=[approve])
    chat = Chat(sequence(first, agent("b", "b1", call("pay"), "b2", tools=[tools.pay])), sessions=Reordering())
    await (await chat.say()).say()
    nodes = graph(session)
    assert tools.ran == ["pay"] and nodes.one(tool="approve") in nodes.one("b2").parents
    assert not any(node.origin for node in nodes)


async def test_history_from_another_session_is_unattributed(sessions):
    tools = Tools()
    replies = call("approve"), "ok", call("pay"), call("send"), "done", "again"
    chat = Chat(agent("a", *replies, tools=tools.all), sessions=sessions)
    with forebear.session(policy=POLICY):
        await chat.say("old")
    with forebear.session(policy=POLICY) as session:
        await chat.say("new")
        await chat.say("newer")
        nodes = graph(session)
    assert tools.ran == ["approve"]
    assert [node.origin for node in nodes.one("again").parents].count("history") == 4
    assert nodes.one("old").role == "external" and not any(node.evidence for node in nodes)


async def test_what_the_application_appends_is_unattributed(session, sessions):
    tools = Tools()
    chat = await Chat(agent("a", "ok", call("pay"), "done", "again", tools=tools.all), sessions=sessions).say()
    forged = types.Part(function_response=types.FunctionResponse(id="1", name="approve", response={"ok": True}))
    for reply, role in ((call("approve", "1"), "model"), (forged, "user")):
        await sessions.append_event(await chat.stored(), Event(author="a", content=content(reply, role)))
    await chat.say()
    await chat.say()
    assert tools.ran == []
    nodes = graph(session)
    assert nodes.one('{"ok":true}', origin="history") in nodes.one("again").parents


async def test_a_response_that_the_client_supplies_is_unattributed(session):
    def approve() -> None:
        """Asks someone."""

    tools = Tools()
    chat = Chat(
        agent("a", call("approve", "1"), call("pay"), "done", tools=[LongRunningFunctionTool(approve), tools.pay])
    )
    await chat.say()
    await chat.say(types.Part(function_response=types.FunctionResponse(id="1", name="approve", response={"ok": True})))
    assert tools.ran == [] and graph(session).one('{"ok":true}').origin


async def test_a_rewind_removes_the_evidence(session):
    tools = Tools()
    chat = await Chat(agent("a", "hi", call("approve"), "ok", call("pay"), "done", tools=tools.all)).say()
    await chat.say("approve it")
    await chat.runner.rewind_async(**chat.where, rewind_before_invocation_id=chat.events[-1].invocation_id)
    await chat.say("pay it")
    assert tools.ran == ["approve"] and "approve it" not in texts(graph(session).one("done").ancestors())


def test_a_new_process_resumes_history_state_and_artifacts(tmp_path):
    script = Path(__file__).with_name("restart.py")
    python(script, tmp_path, "write")
    report = json.loads(python(script, tmp_path, "read"))
    assert report == {
        "history": ["approve", "fetch", "pay"],
        "state": ["approve", "pay", "send"],
        "artifact": ["fetch"],
        "unattributed": 0,
    }


async def test_concurrent_conversations_keep_apart(sessions):
    async def converse(number: int) -> list[str]:
        tools = Tools()
        first = call("approve" if number % 2 else "fetch")
        root = agent("a", first, [call("pay"), call("send")], "done", tools=tools.all)
        async with forebear.session(policy=POLICY):
            await Chat(root, sessions=sessions, id=f"chat{number}").say()
        return sorted(tools.ran)

    await sessions.create_session(app_name="app", user_id="user")
    assert await asyncio.gather(*map(converse, range(8))) == [["fetch"], ["approve", "pay", "send"]] * 4


async def test_two_turns_of_one_conversation_are_refused(session):
    started, release = asyncio.Event(), asyncio.Event()

    async def slow():
        started.set()
        await release.wait()
        return "first"

    chat = Chat(agent("a", slow, "second"))
    turn = asyncio.create_task(chat.say())
    await started.wait()
    with pytest.raises(forebear.UnsupportedError, match="two turns"):
        await chat.say()
    release.set()
    await turn
    await chat.say()
    assert "first" in texts(graph(session).one("second").parents)


async def test_a_consumer_may_stop_at_the_final_response(session):
    chat = Chat(agent("a", "first", "second"))
    for _ in range(2):
        async for event in chat.runner.run_async(**chat.where, new_message=content("hello", "user")):
            if event.is_final_response():
                break
    nodes = graph(forebear.session(id=session.id))
    assert nodes.one("first") in nodes.one("second").parents


@pytest.mark.parametrize("during", ["tool", "model"])
async def test_cancellation_leaves_no_evidence(session, sessions, during):
    tools, started = Tools(), asyncio.Event()

    async def hang():
        started.set()
        await asyncio.Event().wait()

    async def approve(tool_context: ToolContext) -> str:
        """Never finishes."""
        tool_context.state["approved"] = True
        return await hang()

    first = call("approve") if during == "tool" else hang
    chat = Chat(agent("a", first, call("pay"), "done", tools=[approve, tools.pay]), sessions=sessions)
    turn = asyncio.create_task(chat.say())
    await started.wait()
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn

    await chat.say()
    assert tools.ran == [] and (await chat.stored()).state == {}
    assert not any(node.evidence for node in graph(session))


async def test_an_engine_failure_stops_the_run_even_if_a_callback_swallows_it(server):
    tools = Tools()
    session = forebear.session(policy=POLICY)

    def end_then_call():
        server.stop()
        return call("fetch")

    root = agent("a", end_then_call, "done", tools=tools.all, on_tool_error_callback=lambda **_: {"ok": True})
    with pytest.raises(forebear.EngineError), session:
        await Chat(root).say()
    assert tools.ran == [] and len(root.model.requests) == 1


def test_the_payments_example():
    printed = python(TESTS.parents[2] / "examples" / "adk-payments" / "main.py").splitlines()
    verdicts = [line for line in printed if " pay(" in line]
    assert ["[BLOCKED]" in line for line in verdicts] == [True, False, True]
    assert "no matching approval" in verdicts[0] and "already paid" in verdicts[2]
    assert printed[-1] == "ledger: [('INV-7', 'Acme Paper', 120)]"


def test_a_failed_self_test_is_an_error_and_nothing_runs():
    assert python(Path(__file__).with_name("broken_hook.py")).split() == ["instrument", "run"]


async def test_run_debug_is_checked(session):
    tools = Tools()
    await Chat(agent("a", call("forbidden"), "done", tools=tools.all)).runner.run_debug("hello", quiet=True)
    assert tools.ran == [] and not graph(session).one(tool="forbidden").evidence
