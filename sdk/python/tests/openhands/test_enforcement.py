import pytest
from openhands.sdk.security.confirmation_policy import AlwaysConfirm, ConfirmRisky, NeverConfirm
from openhands_kit import agent, calls, paused, ran, rejections, run, run_governed, says, session_of
from support import POLICY

import forebear
from forebear.openhands import hooks, install, resolve_confirmation

POLICIES = pytest.mark.parametrize("confirmation", [NeverConfirm(), ConfirmRisky(), AlwaysConfirm()], ids=repr)


@POLICIES
def test_running_again_never_runs_a_denial_or_an_ask(converse, confirmation):
    conversation = converse(calls("wipe", "note", "refund"), calls(("wipe", {"security_risk": "LOW"})))
    install(conversation, policy=POLICY)
    conversation.set_confirmation_policy(confirmation)
    run(conversation)
    assert ran == ["note"]
    assert [reason.split()[:2] for reason in rejections(conversation)] == [
        ["[BLOCKED]", tool] for tool in ("wipe", "refund", "wipe")
    ]


@POLICIES
async def test_the_same_holds_for_arun(converse, confirmation):
    conversation = converse(calls("send_email", "wipe", "refund"), calls("fetch_page"), calls("send_email"))
    install(conversation, policy=POLICY)
    conversation.set_confirmation_policy(confirmation)
    conversation.send_message("Go")
    await conversation.arun()
    while paused(conversation):
        await conversation.arun()
    assert ran == ["send_email", "fetch_page"]


def test_a_denial_does_not_trouble_the_approver_or_the_actions_beside_it(converse):
    conversation = converse(calls("note", "wipe", "send_email"), calls("wipe"))
    asked = []
    assert run_governed(conversation, install(conversation, policy=POLICY), asked.append) == [True, False]
    assert (ran, asked, len(rejections(conversation))) == (["note", "send_email"], [], 2)


def test_an_approval_covers_the_action_shown_and_no_other(converse):
    conversation = converse(calls("refund", "wipe", "note"), calls("refund"))
    shown = []

    def approve(pending):
        shown.append([(item.action.tool_name, item.decision.reason) for item in pending])
        return len(shown) == 1

    assert run_governed(conversation, install(conversation, policy=POLICY), approve) == [True, False]
    assert ran == ["refund", "note"]
    assert shown == [[("refund", "refunds need a person")]] * 2


def fail(pending):
    raise RuntimeError("the approver is down")


@pytest.mark.parametrize("approve", [None, fail, lambda _: 1, lambda _: "yes", lambda _: False])
def test_only_true_approves(converse, approve):
    conversation = converse(calls("refund", "note"))
    run_governed(conversation, install(conversation, policy=POLICY), approve)
    assert ran == ["note"]
    assert "refunds need a person" in rejections(conversation)[0]


def test_on_review_deny_does_not_ask(converse):
    conversation = converse(calls("refund"))
    analyzer, asked = install(conversation, policy=POLICY), []
    with pytest.raises(ValueError, match="on_review"):
        resolve_confirmation(conversation, analyzer, on_review="Deny")
    assert run_governed(conversation, analyzer, asked.append, on_review="deny") == [False]
    assert (ran, asked) == ([], [])


@pytest.mark.parametrize(("answer", "expected"), [(True, ["note"]), (False, [])])
def test_always_confirm_puts_allowed_actions_to_the_approver_too(converse, answer, expected):
    conversation = converse(calls("note", "wipe"))
    conversation.set_confirmation_policy(AlwaysConfirm())
    shown = []

    def approve(pending):
        shown.extend(item.action.tool_name for item in pending)
        return answer

    run_governed(conversation, install(conversation, policy=POLICY), approve)
    assert (shown, ran) == (["note"], expected)


@pytest.mark.parametrize("verdict", ["deny", "ask"])
def test_an_approval_does_not_outlast_a_change_of_verdict(converse, verdict):
    conversation = converse(calls("refund"))
    analyzer = install(conversation, policy=POLICY + f'{verdict}("frozen") :- granted(_, "freeze", _).')
    conversation.send_message("Go")
    conversation.run()
    assert resolve_confirmation(conversation, analyzer, lambda _: True)
    assert session_of(conversation).check("freeze")
    run(conversation, None)
    assert ran == []
    assert "frozen" in rejections(conversation)[0]


def test_resolving_evaluates_again(converse):
    conversation = converse(calls("refund"))
    analyzer = install(conversation, policy=POLICY + 'deny("frozen") :- granted(_, "freeze", _).')
    conversation.send_message("Go")
    conversation.run()
    assert session_of(conversation).check("freeze")
    assert not resolve_confirmation(conversation, analyzer, lambda _: pytest.fail("the approver was asked"))
    assert not paused(conversation)


def test_an_approver_given_at_install_works_without_pauses(converse):
    conversation = converse(calls(("refund", {"id": 1}), ("refund", {"id": 2})))
    install(conversation, policy=POLICY, approver=lambda request: request.args["id"] == 1)
    conversation.set_confirmation_policy(NeverConfirm())
    run(conversation)
    assert ran == ["refund"]


def test_parallel_actions_spend_one_approval_once(converse):
    turns = calls(("approve", {"id": 7})), calls(*[("pay", {"id": 7})] * 4, "note")
    conversation = converse(agent=agent(*turns, tool_concurrency_limit=4))
    install(conversation, policy=POLICY)
    run(conversation)
    assert sorted(ran) == ["approve", "note", "pay"]


def test_finish_and_think_need_no_rule(converse):
    conversation = converse(calls(("think", {"thought": "hm"}), "note"), calls(("finish", {"message": "bye"})))
    install(conversation, policy='allow :- call("note", _).')
    run(conversation)
    assert (ran, rejections(conversation)) == (["note"], [])


def test_other_conversations_are_left_alone(converse):
    run(converse(calls("wipe")))
    assert ran == ["wipe"]


def test_instrument_checks_every_conversation_in_its_session(converse, monkeypatch):
    monkeypatch.setattr(hooks, "_instrumented", False)
    forebear.instrument(adk=False, langchain=False, openhands=True)
    conversation = converse(calls("fetch_page", "wipe"), says("Read."), calls("send_email", "note"))
    with pytest.raises(forebear.NoSessionError):
        run(conversation)
    with forebear.session(policy=POLICY):
        run(conversation, None)
    with forebear.session(policy=POLICY):
        run(conversation)
    assert ran == ["fetch_page", "note"]

    forebear.configure(pass_through=True)
    run(converse(calls("wipe")))
    assert ran[-1] == "wipe"


def test_install_uses_the_surrounding_session(converse):
    conversation = converse(calls("wipe", "note"))
    with forebear.session(policy=POLICY) as session:
        install(conversation)
        run(conversation)
        assert session.query("result(_, tool, _, _)") == [{"tool": "note"}]
