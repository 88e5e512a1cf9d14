import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import POLICY

import forebear


def test_with_no_approver_an_ask_blocks():
    with forebear.session(policy=POLICY) as session:
        decision = session.check("refund", {"amount": 5})
    assert (decision.verdict, decision.allowed) == ("ask", False)


def test_an_approver_sees_the_call_and_approves_it_once():
    seen = []

    def approver(request):
        seen.append((request.tool, request.args, request.agent, request.decision.reason))
        return len(seen) == 1

    with forebear.session(policy=POLICY, approver=approver) as session:
        assert session.check("refund", {"amount": 5}, agent="clerk")
        assert not session.check("refund", {"amount": 5}, agent="clerk")
        assert not session.check("wipe")
        assert session.check("refund", {}, dry_run=True).verdict == "ask"
    assert seen == [("refund", {"amount": 5}, "clerk", "refunds need a person")] * 2


def fail(request):
    raise RuntimeError(f"cannot approve {request.args}")


@pytest.mark.parametrize("approver", [lambda _: "yes", lambda _: 1, lambda _: None, fail])
def test_only_true_approves(approver, caplog):
    with caplog.at_level("DEBUG", "forebear"), forebear.session(policy=POLICY, approver=approver) as session:
        decision = session.check("refund", {"card": "4111"})
    assert decision.verdict == "deny"
    assert "4111" not in caplog.text + decision.reason


async def test_either_kind_of_approver_works_from_either_kind_of_code():
    async def later(request):
        await asyncio.sleep(0)
        return True

    for approver in (later, lambda _: True):
        async with forebear.session(policy=POLICY, approver=approver) as session:
            assert await session.acheck("refund")
            assert session.check("refund")


def test_the_agents_key_cannot_approve(server):
    server.use(approver_token=None)
    session = forebear.session(policy=POLICY, approver=lambda _: True)
    with pytest.raises(forebear.ForebearError, match="approver's key"):
        session.check("refund")

    server.use(approver_token=server.agent_token)
    session = forebear.session(policy=POLICY, approver=lambda _: True)
    with pytest.raises(forebear.EngineError, match="permission_denied"):
        session.check("refund")


@pytest.mark.parametrize(("action", "verdict"), [("approve", "allow"), ("reject", "deny")])
def test_the_servers_queue(server, rpcs, action, verdict):
    server.use(approver_token=None)
    with forebear.session(policy=POLICY, approver=forebear.ApprovalQueue(60)) as session, ThreadPoolExecutor(1) as pool:
        decision = pool.submit(session.check, "refund")
        while not decision.done() and not hasattr(rpcs[-1], "wait"):
            time.sleep(0.01)
        assert rpcs[-1].id in server.command("approvals", "list")
        server.command("approvals", action, rpcs[-1].id)
        assert decision.result().verdict == verdict


def test_the_queue_gives_up():
    with forebear.session(policy=POLICY, approver=forebear.ApprovalQueue(timeout=0.05)) as session:
        assert "in time" in session.check("refund").reason
