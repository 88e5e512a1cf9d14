"""Times an agent with and without Forebear, a step of each in turn, so that both see the same machine."""

import os
import statistics
import time
from collections.abc import Callable

# Before any framework is imported, so that none of them fetches or reports anything.
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True", OPENHANDS_SUPPRESS_BANNER="1", LOG_LEVEL="ERROR", LANGSMITH_TRACING="false"
)

TURNS = (10, 50, 500)
STEPS = 560

POLICY = """
allow :- call(_, _).
deny("mail after a web page") :- call("send_email", _), output(_, "fetch_page", _, _).
deny("over the limit") :-
    call("refund", r), total = sum earlier.amount : { result(_, "refund", earlier, _) }, total + r.amount > 1000000.
"""

RESULT = "The refund was sent to the customer's card. " * 20


def compare(title: str, plain: Callable[[], object], checked: Callable[[], object]) -> None:
    """Each callable takes one step: a model turn and its tool call."""
    timings = []
    for step in range(STEPS):
        took = {}
        for side in (plain, checked) if step % 2 else (checked, plain):
            start = time.perf_counter()
            side()
            took[side] = (time.perf_counter() - start) * 1000
        timings.append((took[plain], took[checked] - took[plain]))

    print(f"{title}\n  turn  step without (ms)  added (ms)")
    for turn in TURNS:
        reach = max(7, min(turn // 3, STEPS - turn))
        without, added = map(statistics.median, zip(*timings[turn - reach : turn + reach], strict=True))
        print(f"  {turn:4}  {without:17.2f}  {added:10.2f}")
