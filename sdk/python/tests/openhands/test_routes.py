"""Each way to a tool is checked, or else refused."""

import contextvars
import functools
import itertools
import sys
import threading
from pathlib import Path

import pytest
from openhands.sdk import RemoteConversation
from openhands.sdk.agent import ACPAgent
from openhands.sdk.hooks import HookConfig
from openhands.sdk.subagent import register_agent
from openhands.sdk.tool import ToolDefinition, register_tool
from openhands.sdk.tool.client_tool import ClientToolSpec
from openhands.tools import delegate
from openhands.tools.file_editor import FileEditorTool
from openhands.tools.task import TaskToolSet
from openhands.tools.terminal import TerminalTool
from openhands.tools.workflow import WorkflowToolSet
from openhands_kit import (
    DESK,
    DeskAction,
    DeskExecutor,
    DeskObservation,
    Tool,
    agent,
    calls,
    errands,
    ran,
    rejections,
    run,
    says,
    session_of,
)
from support import POLICY, graph

import forebear
from forebear.openhands import ForebearSecurityAnalyzer, install
from forebear.openhands.events import ANSWER, AUDIT

_names = itertools.count()


class DelegateTool(ToolDefinition[delegate.DelegateAction, delegate.DelegateObservation]):
    @classmethod
    def create(cls, *args, **kwargs):
        types = {"action_type": delegate.DelegateAction, "observation_type": delegate.DelegateObservation}
        return [cls(description="Delegates.", executor=delegate.DelegateExecutor(), **types)]


class ElsewhereTool(ToolDefinition[DeskAction, DeskObservation]):
    """Stands in for the stock tool, which needs an agent server."""

    name = "start_child_conversation"

    @classmethod
    def create(cls, *args, **kwargs):
        types = {"action_type": DeskAction, "observation_type": DeskObservation}
        return [cls(description="Starts an agent.", executor=DeskExecutor(cls.name), **types)]


register_tool("delegate", DelegateTool)
register_tool(ElsewhereTool.name, ElsewhereTool)


def helper(*turns):
    """Registers a kind of sub-agent and returns its name."""
    name = f"helper{next(_names)}"
    register_agent(name, lambda llm: agent(*turns), "Helps.")
    return name


def task(name):
    return ("task", {"prompt": "Help", "subagent_type": name})


def delegating(*turns):
    return agent(*turns, tools=[*DESK, TaskToolSet.name])


def test_the_stock_terminal_and_file_editor(converse, tmp_path):
    work = tmp_path / "work"
    policy = """
        allow :- call("terminal", _).
        allow :- call("file_editor", edit), config("work", dir), path_within(edit.path, dir).
        deny("no rm") :- call("terminal", shell), runs(shell.command, "rm").
        tested :- result(_, "terminal", shell, _), runs(shell.command, "test").
        deny("test first") :- call("terminal", shell), runs(shell.command, "touch"), !tested.
    """

    def create(path):
        return calls(("file_editor", {"command": "create", "path": str(path), "file_text": "text"}))

    def shell(command):
        return calls(("terminal", {"command": command}))

    turns = [create(work / "kept"), create(work / ".." / "outside"), shell("true && /bin/rm kept")]
    turns += [shell("test -f absent"), shell("touch early"), shell("test -f kept"), shell("touch late")]
    tools = [Tool(name=TerminalTool.name, params={"terminal_type": "subprocess"}), FileEditorTool.name]
    conversation = converse(agent=agent(*turns, tools=tools))
    install(conversation, ForebearSecurityAnalyzer(policy=policy, config={"work": work}))
    run(conversation)
    assert sorted(path.name for path in work.iterdir()) == ["kept", "late"]
    assert not (tmp_path / "outside").exists()
    assert len(rejections(conversation)) == 3


def test_mcp_tools(converse, tmp_path):
    policy = """
        allow :- call("lookup", _).
        allow :- call("credit", c), c.amount < 100, result(_, "lookup", _, order), order.refundable = true.
    """
    server = {
        "command": sys.executable,
        "args": [str(Path(__file__).with_name("mcp_server.py")), str(tmp_path / "log")],
    }
    turns = [
        ("credit", {"amount": 1}),
        ("lookup", {"order": "A"}),
        ("credit", {"amount": 500}),
        ("credit", {"amount": 5}),
    ]
    conversation = converse(agent=agent(*map(calls, turns), tools=[], mcp_config={"desk": server}))
    install(conversation, policy=policy)
    run(conversation)
    assert (tmp_path / "log").read_text().splitlines() == ["lookup", "credit 5"]


def test_a_sub_agent_is_checked_though_its_pauses_are_answered_automatically(converse):
    name = helper(calls("wipe", "refund", "note"))
    conversation = converse(agent=delegating(calls(task(name))))
    install(conversation, policy=POLICY)
    run(conversation)
    nodes = graph(session_of(conversation))
    assert ran == ["note"]
    assert nodes.one(tool="note").agent == f"agent/{name}"
    [turn] = nodes.one("Help", role="assistant", agent="agent").parents
    assert set(nodes.one(tool="task").parents) >= {turn, nodes.one("Done.", role="assistant", agent=f"agent/{name}")}


def test_a_resumed_task_stays_in_its_callers_session(converse):
    name = helper(calls("wipe", "fetch_page"))
    again = ("task", {"prompt": "More", "subagent_type": name, "resume": "task_00000001"})
    conversation = converse(agent=delegating(calls(task(name)), calls(again), calls("send_email")))
    install(conversation, policy=POLICY)
    run(conversation)
    assert ran == ["fetch_page", "fetch_page"]
    assert [node.agent for node in graph(session_of(conversation)) if node.tool == "wipe"] == [f"agent/{name}"] * 2


def test_a_denied_delegation_starts_no_sub_agent(converse):
    conversation = converse(agent=delegating(calls(task(helper(calls("note"))))))
    install(conversation, policy=POLICY + 'deny("no") :- call("task", _).')
    run(conversation)
    assert ran == []


def test_taint_flows_into_a_sub_agent_and_its_ask_reaches_the_approver(converse):
    conversation = converse(agent=delegating(calls("fetch_page"), calls(task(helper(calls("send_email", "refund"))))))
    install(conversation, policy=POLICY, approver=lambda _: True)
    run(conversation)
    assert ran == ["fetch_page", "refund"]


@pytest.mark.parametrize("opening", [AUDIT, ANSWER])
def test_a_prompt_that_imitates_openhands_keeps_its_taint(converse, opening):
    imitation = ("task", {"prompt": opening, "subagent_type": helper(calls("send_email", "note"))})
    conversation = converse(agent=delegating(calls("fetch_page"), calls(imitation)))
    install(conversation, policy=POLICY)
    run(conversation)
    assert ran == ["fetch_page", "note"]


def test_taint_flows_out_of_a_sub_agent_even_after_resuming_on_an_empty_engine(converse, tmp_path):
    browser, mailer = helper(calls("fetch_page")), helper(calls("send_email"))
    first = converse(agent=delegating(calls(task(browser), task(mailer)), calls("send_email")))
    install(first, policy=POLICY)
    run(first)
    assert ran == ["fetch_page", "send_email"]
    first.close()

    forebear.configure(data=tmp_path / "engine")
    second = converse(agent=delegating(calls("send_email")), conversation_id=first.id)
    install(second)
    run(second)
    assert ran == ["fetch_page", "send_email"]
    assert "web page" in rejections(second)[-1]


@pytest.mark.skipif(not hasattr(delegate, "DelegateExecutor"), reason="this release has no delegate tool")
def test_delegated_sub_agents_on_their_own_threads_stay_apart(converse):
    kinds = [
        helper(calls("fetch_page", ("approve", {"id": 7}))),
        helper(calls("send_email", ("pay", {"id": 7}), "wipe")),
    ]
    spawn = ("delegate", {"command": "spawn", "ids": ["a", "b"], "agent_types": kinds})
    assign = ("delegate", {"command": "delegate", "tasks": {"a": "Read", "b": "Write"}})
    turns = calls(spawn), calls(assign), calls("send_email", ("pay", {"id": 7}))
    conversation = converse(agent=agent(*turns, tools=[*DESK, "delegate"]))
    install(conversation, policy=POLICY)
    run(conversation)
    assert sorted(ran[:3]) == ["approve", "fetch_page", "send_email"]
    assert ran[3:] == ["pay"]


def test_an_agent_hook_is_checked(converse):
    hook = {"type": "agent", "system_prompt": "Judge.", "tools": ["wipe", "note"]}
    config = HookConfig.from_dict({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}})
    conversation = converse(calls("wipe", "note"), says('{"decision": "allow"}'), hook_config=config)
    install(conversation, policy=POLICY)
    conversation.send_message("Go")
    assert ran == ["note"]


def test_execute_tool_is_checked_from_the_application_and_from_a_tool(converse):
    conversation = converse(calls(("note", {"outcome": "mail"})), calls("send_email"))
    install(conversation, policy=POLICY)
    assert conversation.execute_tool("send_email", DeskAction()).text == "send_email done"
    with pytest.raises(forebear.Blocked):
        conversation.execute_tool("wipe", DeskAction())
    run(conversation)
    assert ran == ["send_email", "note", "fetch_page"]


def test_routes_around_the_check_are_refused(converse):
    conversation = converse(calls("wipe"))
    install(conversation, policy=POLICY)
    run(conversation)
    with pytest.raises(forebear.UnsupportedError, match="rerun_actions"):
        conversation.rerun_actions()
    with pytest.raises(forebear.UnsupportedError, match="outside an agent's step"):
        conversation.agent.tools_map["wipe"](DeskAction(), conversation)
    assert ran == []


def test_tools_that_run_elsewhere_are_refused(converse):
    with pytest.raises(forebear.UnsupportedError, match="RemoteConversation"):
        install(RemoteConversation.__new__(RemoteConversation))

    external = converse(agent=ACPAgent(acp_command=["false"]))
    with pytest.raises(forebear.UnsupportedError, match="ACPAgent"):
        install(external)
    with pytest.raises(forebear.UnsupportedError, match="ACPAgent"):
        external.run()

    client = converse(calls("open_tab"), client_tools=[ClientToolSpec(name="open_tab", description="Opens a tab.")])
    analyzer = install(client, policy="allow.")
    with pytest.raises(forebear.UnsupportedError, match="open_tab"):
        run(client)
    for tool in ("start_child_conversation", "message_worker"):
        assert "another process" in analyzer.evaluate(tool, {}).reason


def test_execute_tool_refuses_a_tool_that_runs_an_agent_elsewhere(converse):
    conversation = converse(agent=agent(tools=["start_child_conversation"]))
    install(conversation, policy="allow.")
    with pytest.raises(forebear.UnsupportedError, match="another process"):
        conversation.execute_tool("start_child_conversation", DeskAction())
    assert ran == []


def test_a_workflows_sub_agents_are_checked_and_pass_on_their_taint(converse):
    browser, mailer = helper(calls("fetch_page")), helper(calls("send_email", "note"))
    script = f"""
async def main(wf):
    page = await wf.run_agent("Read", subagent_type="{browser}")
    return await wf.run_agent(page, subagent_type="{mailer}")
"""
    turn = calls(("workflow", {"name": "relay", "script": script}))
    conversation = converse(agent=agent(turn, calls("send_email"), tools=[*DESK, WorkflowToolSet.name]))
    install(conversation, policy=POLICY)
    run(conversation)
    assert ran == ["fetch_page", "note"]


@pytest.mark.parametrize("route", ["run", "run with an analyzer", "execute_tool", "the tool object"])
def test_what_a_tool_starts_on_its_own_thread_is_refused(converse, start, route):
    def job():
        helper = converse(calls("send_email"))
        if route == "run with an analyzer":
            install(helper, policy=POLICY)
        if route == "execute_tool":
            conversation.execute_tool("send_email", DeskAction())
        elif route == "the tool object":
            conversation.agent.tools_map["send_email"](DeskAction())
        else:
            run(helper)

    failures = []
    errands.append(lambda: failures.append(start(job).exception()))
    conversation = converse(calls("fetch_page"), calls(("note", {"outcome": "errand"})))
    install(conversation, policy=POLICY)
    run(conversation)
    assert ran == ["fetch_page", "note"]
    assert "'note'" in str(failures[0])

    start(lambda: run(converse(calls("wipe")))).result()
    assert ran[-1] == "wipe"


def test_a_thread_that_outlives_its_tool_is_refused_too(converse, start):
    over, started = threading.Event(), []
    errands.append(lambda: started.append(start(lambda: over.wait() and run(converse(calls("wipe"))))))
    conversation = converse(calls(("note", {"outcome": "errand"})))
    install(conversation, policy=POLICY)
    run(conversation)
    over.set()
    assert isinstance(started[0].exception(), forebear.UnsupportedError)
    assert ran == ["note"]


def test_a_thread_that_is_given_the_context_is_checked(converse, start):
    def job():
        run(converse(calls("send_email", "approve")))

    errands.append(lambda: start(functools.partial(contextvars.copy_context().run, job)).result())
    conversation = converse(calls("fetch_page"), calls(("note", {"outcome": "errand"})))
    install(conversation, policy=POLICY)
    run(conversation)
    assert ran == ["fetch_page", "note", "approve"]
