import pytest
from openhands.sdk.event import ActionEvent
from openhands.sdk.security import EnsembleSecurityAnalyzer
from openhands.sdk.security.confirmation_policy import AlwaysConfirm, ConfirmRisky
from openhands.sdk.security.llm_analyzer import LLMSecurityAnalyzer
from openhands_kit import analyses, calls, ran, rejections, run, run_governed
from support import POLICY

import forebear
from forebear.openhands import Constitution, ForebearSecurityAnalyzer, Rule, format_tool_call, install

LEAK = {"body": "The password is hunter2"}


def test_risks_and_details(converse):
    conversation = converse(calls("note", "wipe", "refund"))
    install(conversation, policy=POLICY)
    run(conversation)
    allowed, denied, asked = analyses(conversation)
    assert allowed == ("LOW", {"forebear_verdict": "allow", "forebear_rule_ids": [], "forebear_reason": ""})
    assert (denied[0], denied[1]["forebear_verdict"]) == ("HIGH", "deny")
    assert asked == (
        "HIGH",
        {"forebear_verdict": "ask", "forebear_rule_ids": ["policy.dl:7"], "forebear_reason": "refunds need a person"},
    )


def test_the_default_is_std_governance_and_nothing_repeats_a_value(converse, caplog):
    conversation = converse(calls(("send_email", {"body": "See you at noon"})), calls(("send_email", LEAK)))
    with caplog.at_level("DEBUG", "forebear"):
        run_governed(conversation, install(conversation))
    assert ran == ["send_email"]
    assert [risk for risk, _ in analyses(conversation)] == ["LOW", "HIGH"]
    [rule] = analyses(conversation)[1][1]["forebear_rule_ids"]
    assert rule in rejections(conversation)[0]
    ours = [record.getMessage() for record in caplog.records if record.name == "forebear"]
    assert "hunter2" not in str([analyses(conversation), rejections(conversation), ours])


def test_a_constitution_in_code_or_in_a_file(tmp_path):
    rule = Rule("SQL", "No destructive SQL", keywords=["drop table"], condition={"env": "production"})
    (tmp_path / "rules.yaml").write_text("rules:\n- {id: SQL, text: No destructive SQL, keywords: [drop table]}\n")
    for constitution in (Constitution([rule]), tmp_path / "rules.yaml"):
        analyzer = ForebearSecurityAnalyzer(constitution=constitution, context={"env": "production"})
        assert analyzer.evaluate("sql", {"query": "drop table t"}).rule_ids == ("SQL",)
        assert analyzer.evaluate("sql", {"query": "select 1"}).allowed
    elsewhere = ForebearSecurityAnalyzer(constitution=Constitution([rule]), context={"env": "test"})
    assert elsewhere.evaluate("sql", {"query": "drop table t"}).allowed


def test_evaluating_sees_ancestry_and_grants_nothing(converse):
    conversation = converse(calls(("approve", {"id": 7})), calls(("pay", {"id": 7})))
    conversation.set_confirmation_policy(AlwaysConfirm())
    analyzer = install(conversation, policy=POLICY)
    assert conversation.state.confirmation_policy == AlwaysConfirm()
    assert analyzer.evaluate("pay", {"id": 7}).reason == "not approved"
    conversation.send_message("Pay 7")
    conversation.run()
    conversation.run()

    payment = [event for event in conversation.state.events if isinstance(event, ActionEvent)][-1]
    for _ in range(2):
        assert analyzer.evaluate("pay", {"id": 7}).allowed
        assert analyzer.evaluate_action(payment).allowed
    assert ran == ["approve"]
    run(conversation, None)
    assert ran == ["approve", "pay"]
    assert analyzer.evaluate("pay", {"id": 7}).reason == "already paid"


def test_an_action_that_failed_validation_is_judged_by_its_raw_arguments(converse):
    conversation = converse(calls(("note", {**LEAK, "id": "seven"})))
    analyzer = install(conversation)
    run(conversation)
    [invalid] = [event for event in conversation.state.events if isinstance(event, ActionEvent)]
    assert invalid.action is None
    assert analyzer.evaluate_action(invalid).rule_ids
    broken = invalid.model_copy(update={"tool_call": invalid.tool_call.model_copy(update={"arguments": "{"})})
    assert analyzer.security_risk(broken).value == "HIGH"
    assert ran == []


def test_a_failure_is_high_and_blocks(converse, server):
    conversation = converse(calls(("note", LEAK)))
    install(conversation, policy="allow.")
    server.stop()
    run(conversation)
    [(risk, details)] = analyses(conversation)
    assert (risk, details["forebear_verdict"], details["forebear_error"]) == ("HIGH", "deny", "EngineError")
    assert ran == []
    assert "hunter2" not in str([details, rejections(conversation)])
    server.start()
    assert install(conversation).evaluate("note", {}).allowed


def test_it_can_be_set_by_hand_shared_or_put_in_an_ensemble(converse):
    analyzer = ForebearSecurityAnalyzer(policy=POLICY)
    tainted = converse(calls("fetch_page"), calls("send_email"))
    clean = converse(calls("send_email"), calls("wipe"))
    tainted.set_security_analyzer(analyzer)
    tainted.set_confirmation_policy(ConfirmRisky())
    clean.set_security_analyzer(EnsembleSecurityAnalyzer(analyzers=[LLMSecurityAnalyzer(), analyzer]))
    run_governed(tainted, analyzer)
    run(clean)
    assert ran == ["fetch_page", "send_email"]
    assert [analyzer.evaluate("send_email", {}, c).allowed for c in (tainted, clean)] == [False, True]
    assert "several conversations" in analyzer.evaluate("note", {}).reason


def test_mistakes_are_reported_at_once(converse):
    with pytest.raises(forebear.PolicyError, match="cal"):
        install(converse(), policy="allow :- cal(t, _).")
    with pytest.raises(ValueError, match="polcy"):
        ForebearSecurityAnalyzer(polcy=POLICY)
    with pytest.raises(forebear.ForebearError, match="different policies"):
        install(converse(), policy=POLICY, session=forebear.session("allow."))


def test_format_tool_call():
    assert format_tool_call("skip_audit", {"dryRun": False}).splitlines() == [
        "tool: skip_audit",
        "arguments:",
        "dryRun: false",
        "normalized: skip audit | dry run",
    ]
