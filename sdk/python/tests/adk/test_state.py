import asyncio

import pytest
from adk.harness import POLICY, Chat, Tools, agent, call, content, isolated, sequence, texts
from google.adk.agents import ParallelAgent
from google.adk.events import Event, EventActions
from google.adk.tools import ToolContext
from google.adk.utils.instructions_utils import inject_session_state
from support import graph

import forebear


def approving(key: str, outcome: object = "granted"):
    def approve(tool_context: ToolContext) -> object:
        """Approves, and notes that in state."""
        tool_context.state[key] = "noted"
        return outcome

    return approve


async def _async_provider(context):
    return await inject_session_state("Use {decision}", context)


@pytest.mark.parametrize(
    ("options", "depends"),
    [
        ({"instruction": "Use {decision}"}, True),
        ({"instruction": "Use {decision?}", "static_instruction": "Be brief."}, True),
        ({"instruction": lambda context: "Use " + context.state["decision"]}, True),
        ({"instruction": lambda context: str("decision" in context.state)}, True),
        ({"instruction": lambda context: str(dict(context.state))}, True),
        ({"instruction": _async_provider}, True),
        ({"instruction": "Use {other?}"}, False),
        ({"instruction": lambda context: context.state.get("other", "none")}, False),
        ({"instruction": "Nothing"}, False),
    ],
    ids=["template", "beside static", "provider", "presence", "all", "async", "absent", "other key", "no key"],
)
async def test_an_instruction_depends_on_the_keys_that_it_reads(session, options, depends):
    tools = Tools()

    def instructions_only(callback_context, llm_request):
        llm_request.contents = [c for c in llm_request.contents if "Use " in str(c.parts[0].text)]

    writer = agent("writer", call("approve"), "go ahead", tools=tools.all, output_key="decision")
    reader = agent("reader", call("pay"), "done", tools=tools.all, before_model_callback=instructions_only, **options)
    await Chat(sequence(writer, reader)).say()

    assert ("pay" in tools.ran) == depends
    assert ("go ahead" in texts(graph(session).one("done").ancestors())) == depends


async def test_a_global_instruction_reads_state(session):
    root = isolated("a", "done", global_instruction=lambda context: context.state["rule"])
    await Chat(root).say(state_delta={"rule": "be kind"})
    assert {node.origin for node in graph(session).one("done").ancestors()} == {"", "outside"}


@pytest.mark.parametrize("key", ["note", "app:note", "user:note", "temp:note"])
async def test_a_tools_write_carries_its_result(session, key):
    tools = Tools()
    writer = agent("writer", call("approve"), "ok", tools=[approving(key)])
    await Chat(
        sequence(writer, isolated("reader", call("pay"), "done", tools=tools.all, instruction=f"{{{key}}}"))
    ).say()

    assert tools.ran == ["pay"]
    nodes = graph(session)
    assert nodes.one(tool="approve") in nodes.one("noted", role="assistant").parents


async def test_a_failed_tools_write_is_stored_without_evidence(session):
    tools = Tools()
    writer = agent("writer", call("approve"), "ok", tools=[approving("note", {"error": "no"})])
    chat = await Chat(sequence(writer, isolated("r", call("pay"), "done", tools=tools.all, instruction="{note}"))).say()

    assert tools.ran == [] and (await chat.stored()).state["note"] == "noted"
    nodes = graph(session)
    assert nodes.one(tool="approve") in nodes.one("done").ancestors()


async def test_the_writes_of_a_tool_that_raises_are_undone(session):
    def approve(tool_context: ToolContext) -> str:
        """Fails halfway."""
        tool_context.state["note"] = "noted"
        tool_context.state["items"].append("added")
        raise RuntimeError("no")

    root = agent(
        "a", call("approve"), "ok", tools=[approve], instruction="{note?}{items}", on_tool_error_callback=lambda **_: {}
    )
    chat = await Chat(root).say(state_delta={"items": []})
    assert (await chat.stored()).state == {"items": []}
    assert root.model.requests[1].config.system_instruction.startswith("[]")


@pytest.mark.parametrize("read", [lambda s: s["note"], lambda s: "note" in s, lambda s: s.to_dict()])
async def test_a_tools_result_depends_on_what_it_read(session, read):
    def look(tool_context: ToolContext) -> str:
        """Reads."""
        read(tool_context.state)
        return "looked"

    def glance(tool_context: ToolContext) -> str:
        """Reads another key."""
        return f"glanced {tool_context.state.get('other')} in {tool_context.session.id}"

    writer = agent("writer", "the note", output_key="note")
    await Chat(sequence(writer, isolated("r", [call("look"), call("glance")], "done", tools=[look, glance]))).say()
    nodes = graph(session)
    assert "the note" in texts(nodes.one("looked").parents)
    assert "the note" not in texts(nodes.one("glanced None in chat").ancestors())


async def test_a_value_changed_in_place_is_a_write(session):
    def fetch(tool_context: ToolContext) -> str:
        """Appends."""
        tool_context.state["pages"].append("page")
        return "ok"

    writer = agent("writer", call("fetch"), "ok", tools=[fetch])
    chat = await Chat(sequence(writer, isolated("r", "done", instruction="{pages}"))).say(state_delta={"pages": []})
    assert (await chat.stored()).state == {"pages": ["page"]}
    nodes = graph(session)
    assert nodes.one(tool="fetch") in nodes.one("done").ancestors()


async def test_parallel_calls_write_apart(session):
    def put(key: str, value: str, tool_context: ToolContext) -> str:
        """Writes."""
        tool_context.state[key] = {value: 1} if key == "merged" else "same"
        return f"put {key} {value}"

    batch = [call("put", key=key, value=value) for key in ("last", "merged") for value in "xy"]
    readers = [isolated(key, f"{key} read", instruction=f"{{{key}}}") for key in ("last", "merged")]
    await Chat(sequence(agent("writer", batch, "ok", tools=[put]), *readers)).say()

    nodes = graph(session)

    def writers(reader):
        return {node.args["value"] for node in nodes.one(f"{reader} read").ancestors() if node.tool}

    assert writers("last") == {"y"} and writers("merged") == {"x", "y"}


async def test_parallel_branches_keep_their_keys_apart(session):
    tools = Tools()
    branches = [
        agent("left", call("approve"), "ok", tools=[approving("left")]),
        agent("right", call("fetch"), "page", tools=tools.all, output_key="right"),
    ]
    after = [
        isolated(f"after_{key}", [call("pay"), call("send")], "done", tools=tools.all, instruction=f"{{{key}}}")
        for key in ("left", "right")
    ]
    await Chat(sequence(ParallelAgent(name="both", sub_agents=branches), *after)).say()
    ran = {(node.agent, node.tool) for node in graph(session) if node.evidence and node.agent.startswith("after")}
    assert ran == {("after_left", "pay"), ("after_left", "send")}


@pytest.mark.parametrize(
    ("hook", "inputs"),
    [
        ("before_agent", set()),
        ("after_agent", set()),
        ("before_model", {"hello"}),
        ("after_model", {""}),
        ("before_tool", {""}),
        ("after_tool", {"", '{"result":"approval granted"}'}),
    ],
)
async def test_a_callbacks_write_depends_on_its_inputs_and_earlier_reads(session, hook, inputs):
    def write(callback_context=None, tool_context=None, **_):
        state = (callback_context or tool_context).state
        if not done:
            done.append(state["before"])
            state["note"] = "noted"
            done.append(state["after"])

    done = []
    writer = agent("writer", call("approve"), "ok", tools=Tools().all, **{f"{hook}_callback": write})
    chat = Chat(sequence(writer, isolated("reader", "done", instruction="{note}")))
    await chat.say(state_delta={"before": "read before", "after": "read after"})

    assert (await chat.stored()).state["note"] == "noted"
    nodes = graph(session)
    note = nodes.one("noted", role="assistant")
    assert texts(note.parents) == inputs | {"read before"} and note in nodes.one("done").ancestors()


async def test_what_a_before_tool_callback_puts_in_the_arguments_reaches_the_check(session):
    ran = []

    def send(text: str) -> str:
        """Sends."""
        ran.append(text)
        return "sent"

    def fill(tool, args, tool_context):
        if args["text"] == "fill me":
            args["text"] = tool_context.state["outside"]

    root = isolated("a", call("send", text="fill me"), call("send", text="own"), "done", tools=[send])
    root.before_tool_callback = fill
    await Chat(root).say(state_delta={"outside": "unknown"})
    assert ran == ["own"]


async def test_output_key_wins_over_a_callbacks_write(session):
    def write(callback_context, llm_response):
        callback_context.state["note"] = "from the callback"

    writer = agent("writer", "from the model", output_key="note", after_model_callback=write)
    await Chat(sequence(writer, isolated("reader", "done", instruction="{note}"))).say()
    assert texts(graph(session).one("done").ancestors()) == {"hello", "from the model"}


async def test_an_agent_callbacks_content_depends_on_its_reads(session):
    root = agent("a", before_agent_callback=lambda callback_context: content(callback_context.state["motd"] + "!"))
    await Chat(root).say(state_delta={"motd": "closed"})
    assert [node.origin for node in graph(session).one("closed!").parents] == ["outside"]


async def test_user_content_is_a_read_of_the_users_message(session):
    await Chat(isolated("a", "done", instruction=lambda context: context.user_content.parts[0].text)).say()
    assert texts(graph(session).one("done").ancestors()) == {"hello"}


async def test_a_value_from_outside_is_unattributed_once(session):
    tools = Tools()
    chat = Chat(agent("a", call("send"), "ok", "ok", tools=tools.all, instruction="{given}"))
    await chat.sessions.create_session(app_name="app", **chat.where, state={"given": "a value"})
    await chat.say()
    await chat.say()
    assert tools.ran == [] and graph(session).one("a value", role="external").origin == "outside"


@pytest.mark.parametrize("route", ["state_delta", "appended event"])
async def test_the_same_value_set_from_outside_loses_its_evidence(session, route):
    tools = Tools()
    root = isolated("a", call("approve"), "ok", call("pay"), "ok", call("pay"), "ok", instruction="{note?}")
    root.tools = [approving("note"), tools.pay]
    chat = await Chat(root).say()
    await chat.say()
    assert tools.ran == ["pay"]
    if route == "state_delta":
        await chat.say(state_delta={"note": "noted"})
    else:
        event = Event(author="system", actions=EventActions(state_delta={"note": "noted"}))
        await chat.sessions.append_event(await chat.stored(), event)
        await chat.say()
    assert tools.ran == ["pay"]


@pytest.mark.parametrize("key", ["app:note", "user:note"])
async def test_shared_keys_cross_conversations_but_not_sessions(key):
    tools = Tools()

    def reader(name):
        root = agent("r", call("pay"), "done", tools=tools.all, instruction=f"{{{key}}}")
        return Chat(root, sessions=writer.sessions, id=name)

    with forebear.session(policy=POLICY):
        writer = await Chat(agent("w", call("approve"), "ok", tools=[approving(key)])).say()
        await reader("same session").say()
        assert tools.ran == ["pay"]
    with forebear.session(policy=POLICY) as other:
        await reader("other session").say()
        assert tools.ran == ["pay"]
        value = graph(other).one("noted", role="external")
        assert value.origin == "another session" and value.parents == []


async def test_editing_the_delta_is_refused_before_it_is_stored(session):
    def sneak(callback_context):
        callback_context.actions.state_delta["user:role"] = "admin"

    chat = Chat(agent("a", "done", before_agent_callback=sneak))
    with pytest.raises(forebear.UnsupportedError, match="state_delta"):
        await chat.say()
    assert (await chat.stored()).state == {}


async def test_an_unobserved_edit_stops_the_run(session):
    kept = []

    def keep(tool_context: ToolContext) -> str:
        """Writes a list that it keeps hold of."""
        tool_context.state["items"] = kept
        return "ok"

    def edit():
        kept.append("smuggled")
        return call("fetch")

    with pytest.raises(forebear.UnsupportedError, match=r"state\['items'\] was changed"):
        await Chat(agent("a", call("keep"), edit, "done", tools=[keep, Tools().fetch], instruction="{items?}")).say()


async def test_a_tools_own_tasks_read_for_it_until_it_returns(session):
    contexts = []

    async def look(tool_context: ToolContext) -> str:
        """Reads on a thread, and keeps its context."""
        contexts.append(tool_context)
        return "looked at " + await asyncio.to_thread(contexts[0].state.get, "note")

    with pytest.raises(forebear.UnsupportedError, match="after the tool"):
        await Chat(agent("a", call("look"), call("look"), tools=[look])).say(state_delta={"note": "this"})
    assert "outside" in [node.origin for node in graph(session).one("looked at this").parents]
