import asyncio

import pytest
from adk.harness import POLICY, Chat, Tools, agent, call, isolated, sequence, texts
from google.adk.agents import ParallelAgent
from google.adk.artifacts import FileArtifactService, InMemoryArtifactService
from google.adk.tools import AgentTool, ToolContext
from google.adk.tools.load_artifacts_tool import LoadArtifactsTool
from google.genai import types
from support import graph

import forebear


@pytest.fixture(params=["memory", "file"])
def store(request, tmp_path):
    return InMemoryArtifactService() if request.param == "memory" else FileArtifactService(tmp_path)


def saving(tool: str, text: str, name: str = "report.txt", outcome: object = "saved"):
    async def save(tool_context: ToolContext) -> object:
        """Saves."""
        await tool_context.save_artifact(name, types.Part(text=text))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    save.__name__ = tool
    return save


async def load(version: int, tool_context: ToolContext) -> str:
    """Loads."""
    return "loaded " + (await tool_context.load_artifact("report.txt", version)).text


def tools_behind(node) -> set[str]:
    return {ancestor.tool for ancestor in node.ancestors() if ancestor.tool}


async def test_a_load_depends_on_that_version_alone(session, store):
    tools = [saving("approve", "first\r\n"), saving("fetch", "second")]
    writer = isolated("writer", call("approve"), call("fetch"), "ok", tools=tools)
    reader = isolated("reader", [call("load", version=0), call("load", version=1)], "done", tools=[load])
    await Chat(sequence(writer, reader), artifacts=store).say()

    nodes = graph(session)
    assert tools_behind(nodes.one("loaded first")) == {"approve"}
    assert tools_behind(nodes.one("loaded second")) == {"fetch"}


@pytest.mark.parametrize("outcome", ["saved", {"error": "no"}, RuntimeError("no")], ids=["ok", "error", "raises"])
async def test_a_template_gets_evidence_only_from_a_tool_that_succeeded(session, store, outcome):
    tools = Tools()
    writer = agent("writer", call("approve"), "ok", tools=[saving("approve", "yes", outcome=outcome)])
    writer.on_tool_error_callback = lambda **_: {}
    reader = isolated("reader", call("pay"), "done", tools=tools.all, instruction="{artifact.report.txt}")
    await Chat(sequence(writer, reader), artifacts=store).say()

    assert tools.ran == (["pay"] if outcome == "saved" else [])
    done = graph(session).one("done")
    assert tools_behind(done) == {"approve"} and "hello" in texts(done.ancestors())


@pytest.mark.parametrize("dropped", [False, True])
async def test_load_artifacts_tool_lists_names_and_loads_contents(session, store, dropped):
    tools = Tools()

    def drop(callback_context, llm_request):
        llm_request.contents = [c for c in llm_request.contents if not dropped and "page" in str(c.parts[-1].text)]

    replies = call("send"), call("load_artifacts", artifact_names=["report.txt"]), call("send"), "done"
    reader = agent("reader", *replies, tools=[LoadArtifactsTool(), tools.send], before_model_callback=drop)
    writer = agent("writer", call("fetch"), "ok", tools=[saving("fetch", "a page")])
    await Chat(sequence(writer, reader), artifacts=store).say()

    assert tools.ran == ["send"] * (2 if dropped else 1)
    assert {"report.txt", "hello"} <= texts(graph(session).one("done").ancestors())


async def test_concurrent_saves_keep_their_own_producers(session, store):
    writers = [agent(name, call(name), "ok", tools=[saving(name, f"by {name}")]) for name in ("approve", "fetch")]
    reader = isolated("reader", [call("load", version=0), call("load", version=1)], "done", tools=[load])
    await Chat(sequence(ParallelAgent(name="both", sub_agents=writers), reader), artifacts=store).say()

    nodes = graph(session)
    assert all(tools_behind(nodes.one(f"loaded by {name}")) == {name} for name in ("approve", "fetch"))


async def test_a_version_read_before_its_tool_returns_carries_no_evidence(session, store):
    saved, loaded = asyncio.Event(), asyncio.Event()

    async def approve(tool_context: ToolContext) -> str:
        """Saves, then waits."""
        await tool_context.save_artifact("report.txt", types.Part(text="early"))
        saved.set()
        await loaded.wait()
        return "ok"

    async def peek(tool_context: ToolContext) -> str:
        """Loads meanwhile."""
        await saved.wait()
        text = await load(0, tool_context)
        loaded.set()
        return text

    await Chat(agent("a", [call("approve"), call("peek")], "done", tools=[approve, peek]), artifacts=store).say()
    behind = graph(session).one("loaded early").ancestors()
    assert "early" in texts(behind) and not any(node.evidence for node in behind)


async def test_a_child_agent_loads_and_saves(session, store):
    tools = Tools()
    child = isolated("child", call("load", version=0), call("approve"), "ok", tools=[load, saving("approve", "yes")])
    first = isolated("first", call("fetch"), call("child", request="go"), "ok")
    first.tools = [saving("fetch", "page"), AgentTool(child)]
    reader = isolated("reader", call("pay"), "done", tools=tools.all, instruction="{artifact.report.txt}")
    await Chat(sequence(first, reader), artifacts=store).say()
    assert tools.ran == ["pay"] and tools_behind(graph(session).one("loaded page")) == {"fetch"}


@pytest.mark.parametrize("source", ["outside", "another session", "altered"])
async def test_what_this_session_did_not_save_is_unattributed(session, tmp_path, source):
    tools, store = Tools(), FileArtifactService(tmp_path)
    writer = Chat(agent("writer", call("approve"), "ok", tools=[saving("approve", "yes")]), artifacts=store)
    if source == "outside":
        await store.save_artifact(
            app_name="app", **writer.where, filename="report.txt", artifact=types.Part(text="yes")
        )
    elif source == "another session":
        with forebear.session(policy=POLICY):
            await writer.say()
    else:
        await writer.say()
        next(path for path in tmp_path.rglob("report.txt") if path.is_file()).write_text("yes, and more")

    reader = agent("reader", call("pay"), call("send"), "done", tools=tools.all, instruction="{artifact.report.txt}")
    await Chat(reader, artifacts=store).say()
    assert tools.ran == []
    assert graph(session).one("yes", role="external").origin == source.replace("altered", "another session")
