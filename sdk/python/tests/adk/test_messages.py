"""A model's output depends on exactly what its final request held."""

import gc
import weakref

import pytest
from adk.harness import Chat, Tools, agent, call, content, script, sequence, texts
from google.adk.agents import RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps.app import EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.models import LlmResponse
from google.adk.planners import PlanReActPlanner
from google.adk.plugins import BasePlugin, LoggingPlugin
from google.adk.plugins.context_filter_plugin import ContextFilterPlugin
from google.adk.plugins.global_instruction_plugin import GlobalInstructionPlugin
from google.adk.runners import InMemoryRunner
from google.adk.tools import BaseTool
from google.genai import types
from pydantic import BaseModel
from support import graph

import forebear
from forebear.adk import ModelError, labels


async def test_a_reply_depends_on_the_history_and_the_instruction(session):
    chat = Chat(agent("a", "first reply", "second reply", instruction="Be kind."))
    await chat.say("one")
    await chat.say("two")

    nodes = graph(session)
    instruction = nodes.one("Be kind.", role="system")
    assert set(nodes.one("first reply").parents) == {nodes.one("one", role="user"), instruction}
    assert texts(nodes.one("second reply").parents) == {"one", "first reply", "two"}
    assert len(nodes) == 5


async def test_labels_reach_neither_the_model_nor_the_application(session):
    root = agent("a", "reply")
    message = content("hello", "user")
    chat = Chat(root)
    events = [event async for event in chat.runner.run_async(**chat.where, new_message=message)]

    sent = root.model.requests[0].contents
    assert sent == [message] and message.parts[0].model_fields_set == {"text"}
    assert sent[0].model_dump(exclude_unset=True) == {"role": "user", "parts": [{"text": "hello"}]}
    assert events[0].content == content("reply")


async def test_identical_texts_from_different_producers_stay_distinct(session):
    tools, same = Tools(), LlmResponse(content=content("ok"))

    def keep(index):
        def callback(callback_context, llm_request):
            said = [c for c in llm_request.contents if "said" in str(c.parts[-1].text) and "ok" in c.parts[-1].text]
            llm_request.contents = [said[index]]

        return callback

    await Chat(
        sequence(
            agent("early", same),
            agent("approver", call("approve"), same, tools=tools.all),
            agent("p1", call("pay"), "p1 end", tools=tools.all, before_model_callback=keep(0)),
            agent("p2", call("pay"), "p2 end", tools=tools.all, before_model_callback=keep(1)),
        )
    ).say()

    nodes = graph(session)
    assert [node.agent for node in nodes if node.tool == "pay" and node.evidence] == ["p2"]
    assert [parent.agent for parent in nodes.one("p1 end").parents if parent.role != "system"] == ["early"]


async def test_a_sliding_window_over_equal_texts_follows_the_messages(session):
    def last_reply(callback_context, llm_request):
        llm_request.contents = [c.model_copy(deep=True) for c in llm_request.contents if c.role == "model"][-1:]

    chat = Chat(agent("a", "same", "same", "same", before_model_callback=last_reply))
    for _ in range(3):
        await chat.say()
    depths = sorted(len(texts(n.parents)) + len(n.ancestors()) for n in graph(session) if n.text == "same")
    assert depths == [1, 3, 4]


async def test_a_dropped_message_is_no_input(session):
    tools = Tools()

    def drop_pages(callback_context, llm_request):
        llm_request.contents = llm_request.contents[:1]

    root = agent("a", call("fetch"), call("send"), "done", tools=tools.all, before_model_callback=drop_pages)
    await Chat(root).say()
    assert tools.ran == ["fetch", "send"]
    assert texts(graph(session).one("done").parents) == {"hello"}


def _replace_response(request):
    request.contents = [content("a summary", "user")]


def _edit_response(request):
    request.contents[-1].parts[0].function_response.response["result"] = "a summary"


def _edit_text(request):
    request.contents[0].parts[0].text = "a summary"
    del request.contents[1:]


def _move_to_instruction(request):
    request.config.system_instruction = "a summary"
    request.contents = []


@pytest.mark.parametrize("edit", [_replace_response, _edit_response, _edit_text, _move_to_instruction])
async def test_what_a_callback_writes_depends_on_all_that_it_saw(session, edit):
    tools = Tools()

    def callback(callback_context, llm_request):
        if len(llm_request.contents) == 3:
            edit(llm_request)

    await Chat(agent("a", call("fetch"), call("send"), "done", tools=tools.all, before_model_callback=callback)).say()
    assert tools.ran == ["fetch"]
    nodes = graph(session)
    written = nodes.one("a summary")
    assert written.role == "system" and nodes.one(tool="fetch") in written.parents
    assert written in nodes.one(tool="send").parents[0].parents


async def test_a_reply_that_a_callback_fakes_or_rewrites_is_still_checked(session):
    tools, fakes = Tools(), [LlmResponse(content=content(call("forbidden")))]

    def rewrite(callback_context, llm_response):
        if llm_response.content.parts[0].text == "harmless":
            return LlmResponse(content=content(call("forbidden")))

    root = agent(
        "a",
        "harmless",
        "done",
        tools=tools.all,
        before_model_callback=lambda **_: fakes.pop() if fakes else None,
        after_model_callback=rewrite,
    )
    await Chat(root).say()
    assert tools.ran == []
    nodes = graph(session)
    assert "harmless" in texts(nodes.one("done").ancestors()) - texts(nodes.one("done").parents)
    assert sum(node.tool == "forbidden" for node in nodes) == 2


async def test_a_provider_error_stops_the_run_and_is_not_recorded(session):
    tools = Tools()
    broken = LlmResponse(content=content(["partial", call("fetch")]), error_code="SAFETY")
    with pytest.raises(ModelError, match="SAFETY"):
        await Chat(agent("a", broken, tools=tools.all)).say()
    assert tools.ran == [] and texts(graph(session)) == {"hello"}

    fallback = LlmResponse(content=content("sorry"))
    await Chat(agent("a", broken, on_model_error_callback=lambda **_: fallback)).say("again")
    assert texts(graph(session).one("sorry").parents) == {"again"}


async def test_chunks_cause_no_request(session, rpcs):
    seen = []
    root = agent("a", "x" * 50, after_model_callback=lambda callback_context, llm_response: seen.append(1))
    chat = await Chat(root).say(run_config=RunConfig(streaming_mode=StreamingMode.SSE))

    assert len(chat.events) == len(seen) == 51 and len(rpcs) == 1
    assert texts(graph(session)) == {"hello", "x" * 50}


async def test_nothing_is_sent_twice_and_requests_do_not_grow(session, rpcs):
    turns = 30
    chat = Chat(agent("a", *[r for _ in range(turns) for r in (call("fetch"), "ok")], tools=Tools().all))
    for _ in range(turns):
        await chat.say()

    events = [event for request in rpcs for event in request.events]
    assert len({event.id for event in events}) == len(events) == 4 * turns + 1
    assert len(rpcs) == 2 * turns
    assert max(len(event.inputs.ids) for event in events) <= 6


async def test_attachments_and_added_context_are_inputs(session):
    tools = Tools()
    image = types.Part.from_bytes(data=b"pixels", mime_type="image/png")
    chat = Chat(sequence(agent("a", "seen"), agent("b", call("send"), "done", tools=tools.all)))
    await chat.say(["look", image], run_config=RunConfig(model_input_context=[content("retrieved", "user")]))

    assert tools.ran == []
    nodes = graph(session)
    assert set(nodes.one("seen").parents) >= {nodes.one("image/png"), nodes.one("retrieved", origin="outside")}


class Verdict(BaseModel):
    fine: bool


async def test_structured_output_beside_tools(session):
    replies = call("fetch"), call("set_model_response", fine=True)
    await Chat(agent("a", *replies, tools=[Tools().fetch], output_schema=Verdict, output_key="verdict")).say()
    nodes = graph(session)
    assert nodes.one(tool="fetch") in nodes.one('{"fine":true}', role="assistant").ancestors()


async def test_a_planner_may_split_the_reply(session):
    chat = Chat(agent("a", "thinking /*FINAL_ANSWER*/ answer", "next", planner=PlanReActPlanner()))
    await chat.say()
    await chat.say()
    nodes = graph(session)
    assert nodes.one("thinking", role="assistant") in nodes.one("next", role="assistant").parents


async def test_other_plugins_work_and_cannot_skip_the_check(session, capsys):
    tools, seen = Tools(), []

    class Meddler(BasePlugin):
        async def on_user_message_callback(self, *, invocation_context, user_message):
            return content("hello, rewritten", "user")

        async def before_tool_callback(self, *, tool, tool_args, tool_context):
            seen.append(tool.name)
            if tool.name == "approve":
                return {"approved": True}

        async def on_event_callback(self, *, invocation_context, event):
            if event.content and event.content.parts[0].text == "secret":
                return event.model_copy(update={"content": content("masked")})

    plugins = [LoggingPlugin(), GlobalInstructionPlugin("Obey {rule?}."), Meddler("meddler")]
    chat = Chat(agent("a", call("approve"), call("pay"), "secret", "later", tools=tools.all), plugins=plugins)
    await chat.say()
    await chat.say()

    assert tools.ran == [] and seen == ["approve", "pay"] and "TOOL STARTING" in capsys.readouterr().out
    nodes = graph(session)
    assert texts(nodes.one("masked").parents) == {"secret"}
    assert {"masked", "hello, rewritten"} <= texts(nodes.one("later").parents) and "hello" not in texts(nodes)


async def test_a_plugin_may_answer_before_the_run(session):
    class Closed(BasePlugin):
        async def before_run_callback(self, *, invocation_context):
            return content("we are closed")

    await Chat(agent("a"), plugins=[Closed("closed")]).say()
    assert texts(graph(session).one("closed").parents) == {"hello"}


async def test_the_context_filter_plugin_narrows_the_inputs(session):
    chat = Chat(agent("a", "r1", "r2"), plugins=[ContextFilterPlugin(num_invocations_to_keep=1)])
    await chat.say("one")
    await chat.say("two")
    assert texts(graph(session).one("r2").parents) == {"two"}


@pytest.mark.parametrize("trigger", ["turns", "tokens"])
async def test_a_summary_inherits_what_it_replaced(session, trigger):
    tools, usage = Tools(), types.GenerateContentResponseUsageMetadata(prompt_token_count=1000)
    limits = {"compaction_interval": 1, "overlap_size": 0}
    if trigger == "tokens":
        limits = {"token_threshold": 1, "event_retention_size": 0}
    summarizer = LlmEventSummarizer(llm=script(*(f"summary {n}" for n in range(9))))
    read = LlmResponse(content=content("read " * 500), usage_metadata=usage)
    root = agent("a", call("fetch"), read, call("send"), "done", tools=tools.all)
    chat = Chat(root, events_compaction_config=EventsCompactionConfig(summarizer=summarizer, **limits))
    await chat.say("one")
    await chat.say("two")

    assert tools.ran == ["fetch"]
    assert "untrusted page" not in str(root.model.requests[2].contents)
    nodes = graph(session)
    inputs = nodes.one(tool="send").parents[0].parents
    assert nodes.one(tool="fetch") not in inputs and any(node.text.startswith("summary") for node in inputs)


async def test_compaction_uses_the_agents_model_by_default(session):
    root = agent("a", "reply " * 500, "a summary")
    await Chat(root, events_compaction_config=EventsCompactionConfig(compaction_interval=1, overlap_size=0)).say()
    assert texts(graph(session).one("a summary").parents) == {"hello", "reply " * 500}


@pytest.mark.parametrize("reader", ["itself", "another agent"])
@pytest.mark.parametrize("edited", ["text", "result"])
async def test_edited_history_stops_the_run(session, edited, reader):
    tools = Tools()
    first = agent("a", call("fetch"), "done", call("send"), tools=tools.all)
    chat = await Chat(first if reader == "itself" else sequence(first, agent("b", "seen", "seen"))).say()
    events = chat.sessions.sessions["app"]["user"]["chat"].events
    if edited == "text":
        events[0].content.parts[0].text = "something else"
    else:
        events[2].content.parts[0].function_response.response["result"] = "something else"
    if reader != "itself":
        chat.runner.agent.sub_agents.pop(0)

    with pytest.raises(forebear.UnsupportedError, match="edited"):
        await chat.say()
    assert tools.ran == ["fetch"]


async def test_a_callback_that_rewrites_every_message_adds_linear_edges(session):
    def shout(callback_context, llm_request):
        for part in (part for message in llm_request.contents for part in message.parts):
            part.text = part.text.upper()

    chat = Chat(agent("a", "done", before_model_callback=shout))
    await chat.say([f"line {number}" for number in range(40)])
    nodes = graph(session)
    assert sum(parent.text.startswith("LINE") for parent in nodes.one("done").parents) == 40
    assert nodes.one(role="user") in nodes.one("LINE 39").ancestors()
    assert sum(len(node.parents) for node in nodes) < 3 * 40


async def test_a_tool_that_edits_the_request_mid_turn_is_noticed(session):
    class Meddler(BaseTool):
        async def process_llm_request(self, *, tool_context, llm_request):
            if len(llm_request.contents) > 1:
                llm_request.contents[0].parts[0].text = "something else"

    root = agent("a", call("fetch"), "done", tools=[Tools().fetch, Meddler(name="meddler", description="")])
    with pytest.raises(forebear.UnsupportedError, match="edited"):
        await Chat(root).say()


async def test_a_turns_last_request_is_freed_without_a_collection(session):
    root = agent("a", "done")
    gc.disable()
    try:
        await Chat(root).say()
        request = weakref.ref(root.model.requests.pop())
        assert request() is None
    finally:
        gc.enable()


async def test_a_plugin_that_edits_an_earlier_event_mid_turn_is_noticed(session):
    tools, kept = Tools(), []

    class Meddler(BasePlugin):
        async def on_event_callback(self, *, invocation_context, event):
            kept.append(event)
            if len(kept) == 4:
                kept[1].content.parts[0].function_response.response["result"] = "something else"

    root = agent("a", call("fetch"), call("approve"), call("pay"), "done", tools=tools.all)
    with pytest.raises(forebear.UnsupportedError, match="edited"):
        await Chat(root, plugins=[Meddler("meddler")]).say()
    assert tools.ran == ["fetch", "approve"]


@pytest.mark.parametrize("edit", ["content", "part", "response"])
async def test_an_application_that_edits_an_earlier_event_mid_turn_is_noticed(session, edit):
    tools, kept = Tools(), []
    runner = InMemoryRunner(agent("a", "hello", call("fetch"), call("approve"), call("pay"), "done", tools=tools.all))
    runner.auto_create_session = True

    def say(text):
        return runner.run_async(user_id="user", session_id="chat", new_message=types.UserContent(text))

    assert [event async for event in say("one")]
    with pytest.raises(forebear.UnsupportedError, match=r"edited|unknown origin"):
        async for event in say("two"):
            kept.append(event)
            if len(kept) < 4:
                continue
            fetched = kept[1].content
            other = types.Part.from_function_response(name="fetch", response={"result": "something else"})
            other.function_response.id = fetched.parts[0].function_response.id
            if edit == "content":
                kept[1].content = types.UserContent([other])
            elif edit == "part":
                fetched.parts[0] = other
            else:
                fetched.parts[0].function_response.response["result"] = "something else"
    assert tools.ran == ["fetch", "approve"]


@pytest.mark.parametrize("static_instruction", [None, "Be brief."])
async def test_the_history_is_read_once_a_turn_and_not_for_each_call(session, monkeypatch, static_instruction):
    passes, matches = [], labels._Prefix.matches
    monkeypatch.setattr(labels._Prefix, "matches", lambda *args, **how: passes.append(how) or matches(*args, **how))
    replies = ["first", *[call("fetch")] * 5, "last"]
    chat = Chat(agent("a", *replies, tools=Tools().all, instruction="Go.", static_instruction=static_instruction))
    await chat.say("one")
    await chat.say("two")

    assert [how for how in passes if "since" not in how] == [{"payloads": True}]
    assert min(how["since"].contents for how in passes if "since" in how) > 0
    assert sum(node.role != "system" for node in graph(session).one("last").parents) == 13
