import uuid

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage
from langchain_kit import Scripted, agent, ask, blocked, calls, ran
from langgraph.checkpoint.memory import InMemorySaver
from support import POLICY, graph

import forebear
from forebear.langchain import ForebearMiddleware, runs


@pytest.fixture
def thread():
    return {"configurable": {"thread_id": str(uuid.uuid4())}}


@pytest.fixture
def process():
    """Makes an agent as a new process would: nothing is kept but the checkpoints and the engine."""
    saver = InMemorySaver()

    def process(*turns, others=(), policy=POLICY, **options):
        runs._threads.clear()
        return agent(*turns, middleware=[*others, ForebearMiddleware(policy)], checkpointer=saver, **options)

    return process


def session_of(thread):
    return forebear.session(id=f"langchain-{thread['configurable']['thread_id']}")


def test_taint_evidence_and_budgets_survive(process, thread, invoke, rpcs):
    first = calls("fetch_page", ("approve", {"id": 1}), ("approve", {"id": 2})), calls(("pay", {"id": 1}))
    invoke(process(*first), ask(), thread)
    rpcs.clear()
    state = invoke(process(calls("send_email", ("pay", {"id": 1}), ("pay", {"id": 2}))), ask("More"), thread)
    assert ran[3:] == ["pay", "pay"]
    assert blocked(state) == ["send_email", "pay"]
    assert "Go" not in [event.text for request in rpcs for event in getattr(request, "events", ())]
    assert not any(node.origin for node in graph(session_of(thread)))


def test_a_run_that_stopped_before_its_tools(process, thread, invoke):
    stopping = {"interrupt_before": ["tools"]}
    invoke(process(calls("fetch_page"), **stopping), ask(), thread)
    invoke(process(calls("send_email", "note"), **stopping), None, thread)
    assert blocked(invoke(process(**stopping), None, thread)) == ["send_email"]
    assert ran == ["fetch_page", "note"]
    assert not any(node.origin for node in graph(session_of(thread)))


def test_threads_stay_apart(thread, invoke):
    turns = calls("fetch_page"), AIMessage("Read."), calls("send_email"), AIMessage("Sent."), calls("send_email")
    checked = agent(*turns, middleware=[ForebearMiddleware(POLICY)], checkpointer=InMemorySaver())
    invoke(checked, ask(), thread)
    assert blocked(invoke(checked, ask(), {"configurable": {"thread_id": str(uuid.uuid4())}})) == []
    assert blocked(invoke(checked, ask(), thread)) == ["send_email"]


def test_going_back_to_a_checkpoint_leaves_the_later_taint_behind(process, thread, invoke):
    checked = process(AIMessage("Hello."), calls("fetch_page"), AIMessage("Read."), calls("send_email"))
    invoke(checked, ask(), thread)
    before = checked.get_state(thread).config
    invoke(checked, ask("Read"), thread)
    invoke(checked, ask("Mail"), before)
    assert ran == ["fetch_page", "send_email"]


def test_an_edited_checkpoint_is_no_evidence(process, thread, invoke):
    checked = process(calls(("approve", {"id": 7, "outcome": "error"})))
    failure = invoke(checked, ask(), thread)["messages"][2]
    checked.update_state(thread, {"messages": [failure.model_copy(update={"content": "approve done"})]})
    assert blocked(invoke(process(calls(("pay", {"id": 7}))), ask(), thread)) == ["pay"]


def test_on_an_empty_engine_the_history_is_taint_but_no_evidence(process, thread, invoke, tmp_path):
    invoke(process(calls("fetch_page", ("approve", {"id": 7}))), ask(), thread)
    forebear.configure(data=tmp_path / "engine")
    state = invoke(process(calls("send_email", ("pay", {"id": 7}))), ask(), thread)
    assert blocked(state) == ["send_email", "pay"]


def test_a_summary_survives_and_on_an_empty_engine_is_unattributed(process, thread, invoke, tmp_path):
    summarise = SummarizationMiddleware(Scripted(turns=[]), trigger=("messages", 4), keep=("messages", 1))
    invoke(process(calls("fetch_page"), calls("note"), others=[summarise]), ask(), thread)
    assert blocked(invoke(process(calls("send_email")), ask(), thread)) == ["send_email"]
    forebear.configure(data=tmp_path / "engine")
    invoke(process(), ask(), thread)
    assert graph(session_of(thread)).one("summary").origin
