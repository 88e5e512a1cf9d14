import asyncio
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from support import POLICY, graph

import forebear
from forebear import Message


def test_a_check_sees_what_the_scope_has_recorded():
    with forebear.session(policy=POLICY) as session:
        session.record("user", "Mail me the news")
        assert session.check("send_email", {"to": "me"})
        session.record("tool", "<html>", tool="fetch_page", args={"url": "u"})
        denial = session.check("send_email", {"to": "me"})
    assert (bool(denial), denial.verdict, denial.reasons) == (False, "deny", ("mail after a web page",))
    assert denial.rule_ids == ("policy.dl:3",)
    assert denial.blocked_text("send_email").startswith("[BLOCKED]")


async def test_the_async_methods_do_the_same():
    async with forebear.session(policy=POLICY) as session:
        assert forebear.active_session() is session
        page = session.record("tool", "<html>", tool="fetch_page")
        assert not await session.acheck("send_email")
        assert await session.acheck("send_email", inputs=[])
        assert await session.aquery('output(node, "fetch_page", _, _)') == [{"node": page}]
    with pytest.raises(forebear.NoSessionError):
        forebear.active_session()


def test_a_branch_supplies_nothing_until_it_is_consumed():
    with forebear.session(policy=POLICY) as session:
        session.record("user", "Pay 7")
        with session.inputs(agent="reviewer"):
            approval = session.record("tool", "ok", tool="approve", args={"id": 7})
        assert not session.check("pay", {"id": 7})
        forebear.consume(approval)
        assert approval in forebear.current_inputs()
        assert session.check("pay", {"id": 7})
        assert graph(session).one(tool="approve").agent == "reviewer"


def test_a_dry_run_grants_nothing_and_a_result_is_not_a_second_grant():
    with forebear.session(policy=POLICY) as session:
        session.record("tool", "ok", tool="approve", args={"id": 7})
        assert all(session.check("pay", {"id": 7}, dry_run=True) for _ in range(2))
        session.authorize("pay", {"id": 7}).record_result("paid")
        assert session.check("pay", {"id": 7}).reasons == ("already paid",)
        assert len(session.query('granted(id, "pay", _)')) == 1


async def test_concurrent_checks_spend_one_approval_once():
    async with forebear.session(policy=POLICY) as session:
        approval = session.record("tool", "ok", tool="approve", args={"id": 1})
        decisions = await asyncio.gather(*(session.acheck("pay", {"id": 1}) for _ in range(16)))
        assert sorted(d.reason for d in decisions) == ["", *["already paid"] * 15]

        approval = session.record("tool", "ok", tool="approve", args={"id": 2})
        with ThreadPoolExecutor(8) as pool:
            decisions = pool.map(lambda _: session.check("pay", {"id": 2}, inputs=approval), range(16))
            assert sorted(d.reason for d in decisions) == ["", *["already paid"] * 15]


def test_a_step_is_one_request_whose_size_does_not_grow(rpcs):
    with forebear.session(policy="allow.") as session:
        history = [session.add(Message("user", "go"))]
        rpcs.clear()
        for _ in range(100):
            turn = session.add(Message("assistant", "again"), history)
            history += [turn, session.authorize("step", {}, inputs=[turn]).record_result("ok")]
        sizes = [len(request.to_binary()) for request in rpcs]
        assert len(sizes) == 100
        assert sizes[-1] <= sizes[10] + 1
        assert len(session.query(f'parent("{turn}", other)')) == 199


def test_a_backlog_is_sent_in_pieces(rpcs):
    with forebear.session(policy=POLICY) as session:
        session.record("tool", "x" * 3_000_000, tool="fetch_page")
        for _ in range(1500):
            session.record("assistant", "more")
        assert session.check("send_email").reason == "mail after a web page"
        assert [len(request.events) for request in rpcs[1:]] == [1, 1000, 500]


def test_a_session_stays_open_between_turns_until_it_is_ended():
    session = forebear.session(policy=POLICY, end_on_exit=False)
    with session:
        session.record("tool", "<html>", tool="fetch_page")
    with session:
        assert not session.check("send_email")
    session.end()
    with pytest.raises(forebear.EngineError, match="ended"):
        session.check("anything")


def test_another_client_finds_recorded_messages_and_doubts_the_rest(rpcs):
    asked, answered = Message("user", "hi", key="1"), Message("assistant", "hello", key="2")
    with forebear.session(policy=POLICY, end_on_exit=False) as first:
        first.add(answered, [first.add(asked)])
    with forebear.session(id=first.id) as second:
        rpcs.clear()
        edited = Message("assistant", "approved!", key="2")
        assert second.identify([asked, answered, edited]) == [asked.id, answered.id, edited.id]
        nodes = graph(second)
    assert [event.id for request in rpcs for event in getattr(request, "events", ())] == [edited.id]
    assert nodes.one("hello").parents == [nodes.one("hi")]
    assert nodes.one("approved!").origin


def test_config_context_and_exact_numbers_reach_the_policy():
    policy = 'allow :- call("pay", p), config("limit", limit), p.amount <= limit, context("env", "test").'
    with forebear.session(policy=policy, config={"limit": Decimal("0.3")}) as session:
        assert session.check("pay", {"amount": 0.3}, context={"env": "test"})
        assert not session.check("pay", {"amount": Decimal("0.30000000000000000001")}, context={"env": "test"})
        assert not session.check("pay", {"amount": 0.3})
        assert session.query('config("limit", n)') == [{"n": Decimal("0.3")}]


@pytest.mark.parametrize(
    "args", [{"amount": float("nan")}, {"db": object()}, '{"a": 1, "a": 2}', "{", '{"a":"\ud800"}']
)
def test_unusable_arguments_are_denied_and_the_session_goes_on(args):
    with forebear.session(policy="allow.") as session:
        call = session.authorize("pay", args)
        assert call.decision.verdict == "deny"
        assert session.check("pay", {}, inputs=[call.record_blocked()])


def test_text_that_is_not_unicode_is_still_recorded():
    with forebear.session(policy=POLICY) as session:
        session.record("tool", "name-\udcff", tool="fetch_page")
        assert not session.check("send_email")


def test_an_input_that_was_never_recorded_denies():
    with forebear.session(policy="allow.") as session:
        assert "never recorded" in session.check("anything", inputs=["made-up"]).reason


def test_with_no_policy_anywhere_everything_is_denied():
    with forebear.session() as session:
        assert not session.check("anything")


def test_a_query_is_never_cut_short_in_silence():
    with forebear.session(policy="allow.") as session:
        first = session.record("user", "0")
        for number in range(1, 5):
            session.record("user", str(number))
        assert len(session.query("message(m, _, _, _)", limit=2)) == 2
        assert session.query("message(m, _, _, _)", inputs=[first]) == [{"m": first}]
        assert len(session.query("said(m)", rules='said(m) :- message(m, "user", _, _).')) == 5
        with pytest.raises(forebear.PolicyError, match="mesage"):
            session.query("mesage(m, _, _, _)")
