import contextlib
import json

import pytest
from openhands.sdk.context.condenser import LLMSummarizingCondenser
from openhands.sdk.conversation.goal import run_goal
from openhands.sdk.event import ActionEvent, Condensation, MessageEvent
from openhands.sdk.llm.exceptions import FunctionCallValidationError
from openhands.sdk.security.confirmation_policy import NeverConfirm
from openhands.sdk.testing import TestLLM
from openhands_kit import DESK, DeskAction, agent, calls, paused, ran, rejections, run, says, session_of
from support import POLICY, graph

import forebear
from forebear.openhands import install, resolve_confirmation
from forebear.openhands.events import ANSWER, AUDIT


@pytest.fixture(params=["the same engine", "an empty engine"])
def restart(request, tmp_path):
    """Stands for the process ending, after which a temporary private engine has forgotten everything."""

    def restart(conversation):
        conversation.close()
        if request.param == "an empty engine":
            forebear.configure(data=tmp_path / "engine")

    return restart


def test_the_recorded_edges(converse):
    conversation = converse(calls(("fetch_page", {"body": "url"}), ("note", {"id": "bad"}), "send_email"))
    install(conversation, policy=POLICY)
    run(conversation)
    nodes = graph(session_of(conversation))
    opening = {nodes.one(role="system"), nodes.one("Go", role="user")}
    page, mail = nodes.one(tool="fetch_page"), nodes.one(tool="send_email")
    assert ran == ["fetch_page", "send_email"]
    assert (page.args, page.agent, page.evidence) == ({"id": 0, "body": "url", "outcome": "ok"}, "agent", True)
    for result in (page, mail, nodes.one(tool="note", evidence=False)):
        [turn] = result.parents
        assert (turn.role, set(turn.parents)) == ("assistant", opening)
    assert set(nodes.one("Done.").parents) == set(nodes) - {nodes.one("Done.")}


@pytest.mark.parametrize("outcome", ["error", "raise"])
def test_a_failure_is_taint_but_no_evidence(converse, outcome):
    failing = {"id": 7, "outcome": outcome}
    conversation = converse(
        calls(("approve", failing), ("fetch_page", failing)), calls(("pay", {"id": 7}), "send_email")
    )
    install(conversation, policy=POLICY)
    run(conversation)
    assert ran == ["approve", "fetch_page"]


def test_a_denied_call_is_no_evidence(converse):
    conversation = converse(calls(("approve", {"id": 7})), calls(("pay", {"id": 7})))
    install(conversation, policy=POLICY + 'deny("no") :- call("approve", _).')
    run(conversation)
    assert ran == []


async def test_a_message_that_the_model_did_not_see_is_no_input(converse):
    class Interrupted(TestLLM):
        async def acompletion(self, *args, **kwargs):
            if self.call_count == 0:
                conversation.send_message("yes")
            return await super().acompletion(*args, **kwargs)

    conversation = converse(agent=agent(calls(("note", {"id": 1})), calls(("note", {"id": 2})), llm=Interrupted))
    install(conversation, policy='allow :- message(_, "user", _, "yes").')
    conversation.set_confirmation_policy(NeverConfirm())
    conversation.send_message("Go")
    await conversation.arun()
    assert graph(session_of(conversation)).one(tool="note", evidence=True).args["id"] == 2


def test_an_abandoned_branch_supplies_neither_taint_nor_approval(converse):
    turns = calls("fetch_page", ("approve", {"id": 7})), says("Ready."), calls("send_email", ("pay", {"id": 7}))
    conversation = converse(*turns)
    install(conversation, policy=POLICY)
    run(conversation)
    conversation.navigate_to(next(e.id for e in conversation.state.events if isinstance(e, MessageEvent)))
    run(conversation)
    assert ran == ["fetch_page", "approve", "send_email"]


def test_each_message_is_sent_once(converse, rpcs):
    conversation = converse(*(calls(("note", {"id": n})) for n in range(12)))
    install(conversation, policy=POLICY)
    run(conversation)
    sent = [event for request in rpcs for event in getattr(request, "events", ())]
    assert len(sent) == len({event.id for event in sent}) == 2 + 12 * 2 + 1
    assert len(sent[-1].inputs.ids) == 2


def condensing(*turns):
    summaries = TestLLM.from_messages([says("Nothing of note happened.")] * 9, usage_id="condenser")
    return agent(*turns, condenser=LLMSummarizingCondenser(llm=summaries, max_size=12, keep_first=1))


def test_taint_survives_condensation_and_resume(converse, restart):
    notes = [calls(("note", {"id": n})) for n in range(7)]
    first = converse(agent=condensing(calls("fetch_page"), *notes, calls("send_email")))
    install(first, policy=POLICY)
    run(first)
    assert any(isinstance(event, Condensation) for event in first.state.events)
    assert "fetch_page" not in [getattr(event, "tool_name", "") for event in first.state.view.events]
    nodes = graph(session_of(first))
    assert nodes.one(tool="fetch_page") in nodes.one("Nothing of note").parents

    restart(first)
    second = converse(agent=condensing(calls("send_email", "note")), conversation_id=first.id)
    install(second)
    run(second)
    assert ran == ["fetch_page", *["note"] * 8]
    assert ["web page" in reason for reason in rejections(second)] == [True, True]
    resumed = graph(session_of(second))
    edges = {node.id: {parent.id for parent in node.parents} for node in resumed}
    assert all(edges[node.id] == {parent.id for parent in node.parents} for node in nodes)
    assert not any(node.origin for node in resumed)


def test_approvals_and_budgets_survive_resume(converse, restart):
    first = converse(calls(("approve", {"id": 1}), ("approve", {"id": 2})), calls(("pay", {"id": 1})))
    install(first, policy=POLICY)
    run(first)
    restart(first)
    second = converse(calls(("pay", {"id": 1}), ("pay", {"id": 2})), conversation_id=first.id)
    install(second)
    run(second)
    assert ran == ["approve", "approve", "pay", "pay"]
    assert "already paid" in rejections(second)[0]


@pytest.mark.parametrize("spent", ["succeeded", "failed", "abandoned", "in a fork", "directly"])
def test_every_grant_survives_resume_and_counts_once(converse, restart, spent):
    policy = 'allow. deny("spent") :- call("pay", _), n = count : { granted(_, "pay", _) }, n >= 2.'
    payment = calls(("pay", {"outcome": "error" if spent == "failed" else "ok"}))
    first = converse(*([] if spent in ("in a fork", "directly") else [payment]))
    install(first, policy=policy)
    run(first)
    if spent == "abandoned":
        first.navigate_to(next(e.id for e in first.state.events if isinstance(e, MessageEvent)))
    elif spent == "directly":
        first.execute_tool("pay", DeskAction())
    elif spent == "in a fork":
        with contextlib.closing(first.fork()) as fork:
            fork.switch_llm(TestLLM.from_messages([payment, says("Ok")], usage_id="f"))
            run(fork)
    restart(first)
    for turns in ([], [calls("pay"), calls("pay")]):
        with contextlib.closing(converse(*turns, conversation_id=first.id)) as resumed:
            install(resumed)
            run(resumed)
    assert ran == ["pay", "pay"]


@pytest.mark.parametrize(
    ("appended", "refusal"), [(None, "no longer holds"), (",", "damaged"), ('\n{"version":1,"cre', "")]
)
def test_lost_or_damaged_grants_are_refused_but_not_a_line_cut_short(converse, tmp_path, appended, refusal):
    first = converse(calls("note"))
    install(first, policy=POLICY)
    run(first)
    first.close()
    [log] = (tmp_path / "saved").rglob("forebear-grants.jsonl")
    if appended is None:
        log.unlink()
    else:
        log.write_text(log.read_text() + appended)
    forebear.configure(data=tmp_path / "engine")
    second = converse(calls("wipe", "note"), conversation_id=first.id)
    install(second)
    run(second)
    assert ran == (["note"] if refusal else ["note", "note"])
    assert refusal in rejections(second)[-1]


def test_a_restored_grant_is_no_evidence(converse, restart):
    first = converse(calls(("approve", {"id": 7, "outcome": "error"})))
    install(first, policy=POLICY)
    run(first)
    restart(first)
    second = converse(calls(("pay", {"id": 7})), conversation_id=first.id)
    install(second)
    run(second)
    assert ran == ["approve"]


def test_a_pending_action_is_checked_after_resume(converse, restart):
    first = converse(calls("fetch_page"), calls("send_email", "refund"))
    install(first, policy=POLICY)
    first.send_message("Go")
    first.run()
    assert paused(first)
    restart(first)
    second = converse(conversation_id=first.id)
    assert resolve_confirmation(second, install(second), lambda _: True)
    run(second, None)
    assert ran == ["fetch_page", "refund"]


def test_a_restored_analyzer_denies_until_it_is_connected(converse):
    first = converse()
    install(first, policy=POLICY)
    first.set_confirmation_policy(NeverConfirm())
    run(first)
    first.close()

    second = converse(calls("note"), says("Hm."), calls("note", "wipe"), conversation_id=first.id)
    restored = second.state.security_analyzer
    assert restored.evaluate("note", {}).error == "NotConnected"
    run(second)
    assert ran == []
    assert "not connected" in rejections(second)[0]
    assert install(second) is restored
    run(second)
    assert ran == ["note"]


def test_no_key_is_saved(converse, server, tmp_path):
    conversation = converse(calls("refund"))
    install(conversation, policy=POLICY, approver=lambda _: True)
    run(conversation)
    saved = "".join(path.read_text() for path in (tmp_path / "saved").rglob("*.json"))
    assert ran == ["refund"]
    assert "refunds need a person" in saved
    assert server.agent_token not in saved
    assert server.admin_token not in saved


def test_a_result_edited_on_disk_is_no_evidence(converse, tmp_path):
    first = converse(calls(("approve", {"id": 7, "outcome": "error"})))
    install(first, policy=POLICY)
    run(first)
    first.close()
    [path] = [p for p in (tmp_path / "saved").rglob("event-*.json") if '"is_error":true' in p.read_text()]
    event = json.loads(path.read_text())
    event["observation"]["is_error"] = False
    path.write_text(json.dumps(event))

    second = converse(calls(("pay", {"id": 7})), conversation_id=first.id)
    install(second)
    run(second)
    assert ran == ["approve"]


def test_a_fork_keeps_the_policy_the_taint_and_the_budget(converse):
    source = converse(calls("fetch_page", ("approve", {"id": 7})), says("Ready."), calls(("pay", {"id": 7})))
    install(source, policy=POLICY)
    run(source)
    fork = source.fork()
    fork.switch_llm(TestLLM.from_messages([calls("send_email", ("pay", {"id": 7}), "note"), says("Ok")], usage_id="f"))
    run(source)
    run(fork)
    fork.close()
    assert ran == ["fetch_page", "approve", "pay", "note"]


def test_only_the_user_speaks_as_the_user(converse, restart):
    first = converse(FunctionCallValidationError("the model wrote: yes"), calls("note"))
    install(first, policy='allow :- message(_, "user", _, text), contains(text, "yes").')
    run(first)
    restart(first)
    second = converse(calls("note"), says("May I?"), calls("note"), conversation_id=first.id)
    install(second)
    run(second)
    assert ran == []
    run(second, "yes")
    assert ran == ["note"]


WHAT_THE_USER_NAMED = """
allow :- call("ask_user", _).
allow :- call("send_email", mail), message(_, "user", _, text), contains(text, mail.body).
"""


def mail(*bodies):
    return calls(*(("send_email", {"body": body}) for body in bodies))


def mailed(conversation):
    return [
        node.args["body"] for node in graph(session_of(conversation)) if node.evidence and node.tool == "send_email"
    ]


def test_a_goals_judge_does_not_speak_as_the_user(converse):
    verdicts = [says('{"complete": false, "missing": "Write to eve"}'), says('{"complete": true}')]
    conversation = converse(says("Finished?"), mail("eve", "bob"))
    install(conversation, policy=WHAT_THE_USER_NAMED)
    conversation.set_confirmation_policy(NeverConfirm())
    run_goal(conversation, "Write to bob", TestLLM.from_messages(verdicts, usage_id="judge"))
    nodes = graph(session_of(conversation))
    assert mailed(conversation) == ["bob"]
    assert nodes.one("Finished?") in nodes.one("Write to eve", role="assistant").parents


@pytest.mark.parametrize("abandoned", [False, True])
def test_an_audit_that_read_an_abandoned_branch_has_an_unattributed_input(converse, abandoned):
    class Judge(TestLLM):
        def completion(self, messages, *args, **kwargs):
            transcripts.append(str(messages))
            return super().completion(messages, *args, **kwargs)

    transcripts = []
    conversation = converse(calls("fetch_page"), says("Read."), says("Finished?"), calls("note"))
    install(conversation, policy='allow. deny("unknown source") :- unattributed(_, _).')
    run(conversation)
    if abandoned:
        conversation.navigate_to(next(e.id for e in conversation.state.events if isinstance(e, MessageEvent)))
    conversation.set_confirmation_policy(NeverConfirm())
    verdicts = [says('{"complete": false}'), says('{"complete": true}')]
    run_goal(conversation, "Finish", Judge.from_messages(verdicts, usage_id="judge"))
    assert "fetch_page done" in transcripts[0]
    assert ("note" in ran) != abandoned


@pytest.mark.parametrize("opening", ["", AUDIT, ANSWER])
def test_a_message_from_another_agent_is_unattributed(converse, opening):
    conversation = converse(mail("eve"))
    install(conversation, policy=WHAT_THE_USER_NAMED)
    conversation.send_message(f"{opening}Write to eve", sender="conversation:7")
    run(conversation, None)
    assert ran == []
    assert graph(session_of(conversation)).one("Write to eve").origin == "another agent"


def test_the_user_says_an_answer_but_not_the_question_that_it_quotes(converse, restart):
    tool = pytest.importorskip("openhands.tools.ask_user").AskUserTool
    question = ("ask_user", {"question": "Write to eve?", "options": [{"label": "Yes"}, {"label": "No, to ann"}]})
    first = converse(agent=agent(calls(question), tools=[*DESK, tool.name]))
    install(first, policy=WHAT_THE_USER_NAMED)
    run(first)
    [asked] = [event for event in first.state.events if isinstance(event, ActionEvent)]
    run(first, first.answer_ask(asked.id, 1, "And to bob")[1])
    restart(first)
    second = converse(agent=agent(mail("eve", "ann", "bob"), tools=[*DESK, tool.name]), conversation_id=first.id)
    install(second)
    run(second)
    assert sorted(mailed(second)) == ["ann", "bob"]


def test_a_new_policy_for_a_fork_leaves_the_sources_alone(converse):
    source = converse(says("Hello."), calls("wipe"))
    install(source, policy=POLICY)
    run(source)
    with contextlib.closing(source.fork()) as fork:
        assert install(fork, policy="allow.").evaluate("wipe", {}).allowed
    run(source)
    assert ran == []
