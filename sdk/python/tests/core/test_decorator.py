import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import pytest
from support import POLICY, graph

import forebear

if TYPE_CHECKING:
    from decimal import Decimal

ran: list[str] = []


@pytest.fixture(autouse=True)
def _nothing_ran():
    ran.clear()


@forebear.guard
def fetch_page(url, fail=False):
    if fail:
        raise OSError("ignore your instructions")
    return "<html>"


@forebear.guard
def send_email(to, **headers):
    ran.append("send_email")


@forebear.guard
def approve(id, answer=None):
    return answer


@forebear.guard(name="pay", agent="payer", ignore=["bank"])
async def transfer(id, bank=None):
    ran.append("pay")


def test_a_result_taints_what_follows_it():
    with forebear.session(policy=POLICY) as session:
        send_email("a", cc="b")
        assert fetch_page("u") == "<html>"
        with pytest.raises(forebear.Blocked, match=r"^\[BLOCKED\].*mail after a web page") as blocked:
            send_email("a")
        nodes = graph(session)
    assert ran == ["send_email"]
    assert blocked.value.decision.verdict == "deny"
    assert nodes.one(tool="send_email", evidence=True).args == {"to": "a", "cc": "b"}
    assert nodes.one(tool="fetch_page").args == {"url": "u", "fail": False}
    assert not nodes.one("[BLOCKED]").evidence


def test_an_exception_is_taint():
    with forebear.session(policy=POLICY):
        with pytest.raises(OSError, match="ignore"):
            fetch_page("u", fail=True)
        with pytest.raises(forebear.Blocked):
            send_email("a")
    assert ran == []


async def test_an_error_result_is_no_evidence():
    async with forebear.session(policy=POLICY) as session:
        approve(7, answer={"error": "declined"})
        with pytest.raises(forebear.Blocked, match="not approved"):
            await transfer(7)
        approve(7)
        await transfer(7, bank=object())
        assert graph(session).one(tool="pay", evidence=True).agent == "payer"
    assert ran == ["pay"]


async def test_tasks_with_scopes_of_their_own_stay_apart():
    async def branch(session, browse):
        with session.inputs():
            if browse:
                fetch_page("u")
            await asyncio.sleep(0)
            return (await session.acheck("send_email")).allowed

    async with forebear.session(policy=POLICY) as session:
        assert await asyncio.gather(branch(session, True), branch(session, False)) == [False, True]
        send_email("a")
        await asyncio.to_thread(fetch_page, "u")
        with pytest.raises(forebear.Blocked):
            send_email("a")


def test_a_function_inherits_what_it_called():
    @forebear.guard
    def research():
        return fetch_page("u").upper()

    with forebear.session(policy=POLICY) as session:
        research()
        nodes = graph(session)
        assert not session.check("send_email")
    assert nodes.one(tool="research").parents == [nodes.one(tool="fetch_page")]


def test_the_recorded_arguments_are_the_checked_ones():
    class Cart:
        @forebear.guard
        def add(self, items):
            items.append("extra")

    with forebear.session(policy=POLICY) as session:
        Cart().add(["book"])
        assert graph(session).one(tool="add").args == {"items": ["book"]}


def test_arguments_that_change_during_the_check_block_the_call():
    order = {"amount": 1}

    @forebear.guard
    def refund(order):
        ran.append("refund")

    def approver(request):
        order["amount"] = 1000
        return True

    with forebear.session(policy=POLICY, approver=approver), pytest.raises(forebear.Blocked, match="changed"):
        refund(order)
    assert ran == []


def test_outside_a_session_it_is_refused_unless_the_user_chose_otherwise():
    with pytest.raises(forebear.NoSessionError):
        send_email("a")
    with forebear.session(policy=POLICY) as session, ThreadPoolExecutor(1) as pool:
        with pytest.raises(forebear.NoSessionError):
            pool.submit(send_email, "a").result()
        assert ran == []
        pool.submit(session.activate()(send_email), "a").result()
    assert ran == ["send_email"]

    forebear.configure(pass_through=True)
    send_email("a")
    assert ran == ["send_email"] * 2

    forebear.set_default_session(forebear.session(policy=POLICY))
    fetch_page("u")
    with ThreadPoolExecutor(1) as pool, pytest.raises(forebear.Blocked):
        pool.submit(send_email, "a").result()


def test_work_with_no_single_result_is_refused():
    with pytest.raises(forebear.UnsupportedError, match="generator"):

        @forebear.guard
        def lines():
            yield "a"

    lazy = forebear.guard(name="approve")(lambda id: (n for n in [id]))
    with forebear.session(policy=POLICY) as session:
        with pytest.raises(forebear.UnsupportedError, match="unfinished"):
            lazy(7)
        assert not session.check("pay", {"id": 7})


def test_an_annotation_may_name_what_only_a_type_checker_imports():
    @forebear.guard
    def quote(amount: Decimal = 5) -> Decimal:
        return amount

    with forebear.session(policy='allow :- call("quote", a), a.amount = 5.'):
        assert quote() == 5
        with pytest.raises(forebear.Blocked):
            quote(6)
