"""The time that the decorator adds to a call."""

import asyncio

from paired import POLICY, RESULT, compare

import forebear


def refund(amount: int = 5) -> str:
    return RESULT


async def arefund(amount: int = 5) -> str:
    return RESULT


with forebear.session(policy=POLICY):
    compare("forebear.guard", refund, forebear.guard(refund))

with forebear.session(policy=POLICY), asyncio.Runner() as runner:
    guarded = forebear.guard(name="refund")(arefund)
    compare("forebear.guard, async", lambda: runner.run(arefund()), lambda: runner.run(guarded()))
