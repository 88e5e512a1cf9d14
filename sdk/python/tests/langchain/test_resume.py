import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents.middleware import SummarizationMiddleware, before_model
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.tools import tool
from langchain_kit import Scripted, agent, ask, blocked, calls, ran
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command, interrupt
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


ONE_PAYMENT = 'allow. deny("spent") :- call("pay", _), granted(_, "pay", _).'


def refused_twice(run):
    """The first refusal must leave nothing that lets the next attempt through."""
    for _ in range(2):
        with pytest.raises(forebear.UnsupportedError, match="no longer holds"):
            run()


@pytest.mark.parametrize("outcome", ["ok", "handled"])
@pytest.mark.parametrize("summarised", [False, True])
def test_a_thread_whose_engine_lost_its_grants_is_refused(process, thread, invoke, tmp_path, outcome, summarised):
    summarise = SummarizationMiddleware(Scripted(turns=[]), trigger=("messages", 4), keep=("messages", 1))
    first = calls(("pay", {"outcome": outcome})), calls("note")
    invoke(process(*first, others=[summarise] * summarised, policy=ONE_PAYMENT), ask(), thread)
    assert blocked(invoke(process(calls("pay"), policy=ONE_PAYMENT), ask(), thread)) == ["pay"]
    forebear.configure(data=tmp_path / "engine")
    refused_twice(lambda: invoke(process(calls("pay"), policy=ONE_PAYMENT), ask(), thread))
    assert ran == ["pay", "note"]


def test_so_is_one_that_stopped_before_its_tools(process, thread, invoke, tmp_path):
    stopping = {"interrupt_before": ["tools"], "policy": ONE_PAYMENT}
    invoke(process(calls("pay"), **stopping), ask(), thread)
    invoke(process(calls("pay"), **stopping), None, thread)
    forebear.configure(data=tmp_path / "engine")
    refused_twice(lambda: invoke(process(**stopping), None, thread))
    assert ran == ["pay"]


@pytest.mark.parametrize("nested", [False, True])
def test_so_is_one_taken_back_to_before_its_first_turn(thread, invoke, tmp_path, nested):
    saver = InMemorySaver()

    def process():
        payer = agent(
            calls("pay"), middleware=[ForebearMiddleware(ONE_PAYMENT)], checkpointer=None if nested else saver
        )
        outer = StateGraph(MessagesState).add_node("payer", payer).add_edge(START, "payer")
        return outer.compile(checkpointer=saver) if nested else payer

    invoke(process(), ask(), thread)
    beginning = list(process().get_state_history(thread))[-1].config
    assert blocked(invoke(process(), ask(), beginning)) == ["pay"]
    forebear.configure(data=tmp_path / "engine")
    refused_twice(lambda: invoke(process(), ask(), beginning))
    assert ran == ["pay"]


def test_in_a_new_thread_the_history_is_taint_but_no_evidence(process, thread, invoke):
    earlier = invoke(process(calls("fetch_page", ("approve", {"id": 7}))), ask(), thread)
    other = {"configurable": {"thread_id": str(uuid.uuid4())}}
    state = invoke(process(calls("send_email", ("pay", {"id": 7}), "note")), earlier, other)
    assert (blocked(state), ran[2:]) == (["send_email", "pay"], ["note"])


def test_a_summary_survives_and_in_a_new_thread_is_unattributed(process, thread, invoke):
    summarise = SummarizationMiddleware(Scripted(turns=[]), trigger=("messages", 4), keep=("messages", 1))
    invoke(process(calls("fetch_page"), calls("note"), others=[summarise]), ask(), thread)
    earlier = invoke(process(calls("send_email")), ask(), thread)
    assert blocked(earlier) == ["send_email"]
    other = {"configurable": {"thread_id": str(uuid.uuid4())}}
    invoke(process(), earlier, other)
    assert graph(session_of(other)).one("summary").origin


@pytest.mark.parametrize("hidden_by", ["a summary", "a sub-agent"])
def test_taint_that_no_checkpoint_shows_survives_a_killed_process(process, thread, invoke, monkeypatch, hidden_by):
    @tool
    def research() -> str:
        """Delegates."""
        return agent(calls("fetch_page")).invoke(ask())["messages"][-1].text

    @before_model
    def summarise(state, runtime):
        if len(state["messages"]) == 5:
            return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), ("user", "In short: mail them.")]}

    finish = runs.Run.finish
    with monkeypatch.context() as killed:  # What the outermost run has yet to send is lost.
        killed.setattr(runs.Run, "finish", lambda run: finish(run) if run.caller else iter(()))
        if hidden_by == "a summary":
            invoke(process(calls("fetch_page"), calls("note"), others=[summarise]), ask(), thread)
        else:
            invoke(process(calls("research"), tools=[research]), ask(), thread)
    assert blocked(invoke(process(calls("send_email")), ask(), thread)) == ["send_email"]


@tool
def wire() -> str:
    """Asks twice, then pays."""
    interrupt("Sure?")
    interrupt("Really?")
    ran.append("wire")
    return "wired"


ONE_WIRE = 'allow. deny("spent") :- call("wire", _), granted(_, "wire", _).'


@pytest.mark.parametrize("policy", [ONE_WIRE, ONE_WIRE + 'ask("large") :- call("wire", _).'], ids=["allow", "ask"])
def test_an_interrupted_call_is_granted_once(thread, invoke, policy):
    saver, asked = InMemorySaver(), []

    def process(*turns):
        runs._threads.clear()
        middleware = ForebearMiddleware(policy, approver=lambda request: asked.append(request) or True)
        return agent(*turns, tools=[wire], middleware=[middleware], checkpointer=saver)

    invoke(process(calls("wire")), ask(), thread)
    invoke(process(), None, thread)
    invoke(process(), Command(resume=True), thread)
    assert blocked(invoke(process(calls("wire")), Command(resume=True), thread)) == ["wire"]
    assert (ran, len(asked)) == (["wire"], "ask" in policy)
    assert len(session_of(thread).query('granted(id, "wire", _)')) == 1


def test_an_interrupt_in_a_sub_agent_charges_neither_call_again(process, thread):
    child = agent(calls("wire"), tools=[wire])

    @tool
    def delegate() -> str:
        """Delegates."""
        return child.invoke(ask())["messages"][-1].text

    invoked = process(calls("delegate"), tools=[delegate], policy=ONE_WIRE)
    for given in (ask(), Command(resume=True), Command(resume=True)):
        invoked.invoke(given, thread)
    assert ran == ["wire"]
    assert sorted(row["tool"] for row in session_of(thread).query("granted(id, tool, _)")) == ["delegate", "wire"]


def test_a_pause_is_good_for_one_run_of_the_call(process, thread):
    inside, release = threading.Event(), threading.Event()

    @tool("wire")
    def slow_wire() -> str:
        """Asks, then pays slowly."""
        interrupt("Sure?")
        ran.append("wire")
        if not inside.is_set():
            inside.set()
            release.wait(30)
        return "wired"

    options = {"tools": [slow_wire], "policy": ONE_WIRE}
    process(calls("wire"), **options).invoke(ask(), thread)
    paused = process(**options).get_state(thread).config
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(process(**options).invoke, Command(resume=True), thread)
        assert inside.wait(30)
        meanwhile = process(**options).invoke(Command(resume=True), paused)
        release.set()
        assert (blocked(first.result()), blocked(meanwhile)) == ([], ["wire"])
    process(**options).invoke(Command(resume=True), paused)
    assert ran == ["wire"]


def test_a_resumed_call_is_checked_again(process, thread, invoke):
    options = {"tools": [wire], "policy": 'allow. deny("frozen") :- call("wire", _), granted(_, "freeze", _).'}
    invoke(process(calls("wire"), **options), ask(), thread)
    assert session_of(thread).check("freeze")
    assert blocked(invoke(process(**options), Command(resume=True), thread)) == ["wire"]
