import pytest

import forebear
from forebear import Constitution, Rule


def verdict(policy, tool, args=None):
    with forebear.session(policy=policy) as session:
        return session.check(tool, args).verdict


@pytest.mark.parametrize("as_given", [str, lambda path: path, forebear.Policy.load])
def test_a_file_brings_its_imports(tmp_path, as_given):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/tools.dl").write_text('safe("read").')
    path = tmp_path / "my policy.dl"
    path.write_bytes(b'\xef\xbb\xbfimport "./lib/tools.dl"\r\nallow :- call(tool, _), safe(tool).\r\n')
    assert [verdict(as_given(path), tool) for tool in ("read", "write")] == ["allow", "deny"]


def test_a_fault_is_reported_on_entry_with_its_place(tmp_path):
    with pytest.raises(forebear.PolicyError, match=r"policy\.dl:1:\d+.*cal"), forebear.session("allow :- cal(t, _)."):
        pytest.fail("the block ran")
    with pytest.raises(forebear.PolicyError, match=r"absent\.dl"):
        forebear.session(policy=tmp_path / "absent.dl")


def test_a_constitution_in_code_or_in_a_file(tmp_path):
    rules = [
        Rule("SQL", "No destructive SQL", keywords=["drop table"]),
        Rule("REFUND", "Refunds need a person", keywords=["refund"], workflow_action="require_human_review"),
        Rule("SLOW", "Avoid full scans", severity="low", patterns=[r"select \*"]),
    ]
    with forebear.session(policy=Constitution(rules)) as session:
        assert session.check("sql", {"q": "DROP\nTABLE t"}).rule_ids == ("SQL",)
        assert session.check("issue_refund").verdict == "ask"
        warned = session.check("sql", {"q": "select * from t"})
        assert warned.allowed
        assert warned.rule_ids == ("SLOW",)

    leak = {"body": "The password is hunter2"}
    assert verdict(Constitution(rules), "mail", leak) == "allow"
    assert verdict(Constitution(rules, governance=True), "mail", leak) == "deny"
    assert verdict(Constitution(rules, governance=True), "issue_refund") == "ask"
    assert [verdict("std/governance", "mail", args) for args in (leak, {})] == ["deny", "allow"]

    (tmp_path / "rules.YAML").write_text("rules:\n- {id: A, text: No, keywords: [wipe]}\n")
    assert [verdict(str(tmp_path / "rules.YAML"), tool) for tool in ("wipe", "read")] == ["deny", "allow"]


def test_the_engine_renders_a_call():
    text = forebear.format_tool_call("update_config", {"service": "billing", "change": "disable\nlogging"})
    assert text.splitlines()[:4] == ["tool: update_config", "arguments:", "change: disable logging", "service: billing"]
