"""Times an agent with and without Forebear, a step of each in turn, so that both see the same machine."""

import gc
import math
import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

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


class Pair(NamedTuple):
    """In milliseconds."""

    without: float
    added: float
    added_cpu: float
    """This process's share: it leaves out the engine, and waiting for a core."""


class Pairs(list[Pair]):
    def time(self, plain: Callable[[], object], checked: Callable[[], object]) -> None:
        wall, cpu = {}, {}
        # Always in this order, so that each side follows the other. One that followed itself would find warm caches.
        for side in plain, checked:
            gc.collect(1)  # So that neither side collects the other's young objects.
            start, start_cpu = time.perf_counter(), time.process_time()
            side()
            wall[side], cpu[side] = (time.perf_counter() - start) * 1000, (time.process_time() - start_cpu) * 1000
        self.append(Pair(wall[plain], wall[checked] - wall[plain], cpu[checked] - cpu[plain]))


def compare(title: str, plain: Callable[[], object], checked: Callable[[], object]) -> None:
    """Each callable takes one step: a model turn and its tool call."""
    pairs = Pairs()
    for _ in range(STEPS):
        pairs.time(plain, checked)
    reaches = {turn: max(7, min(turn // 3, STEPS - turn)) for turn in TURNS}
    report(title, {turn: pairs[turn - reach : turn + reach] for turn, reach in reaches.items()})


def median(pairs: Iterable[Pair]) -> Pair:
    return Pair(*map(statistics.median, zip(*pairs, strict=True)))


def report(title: str, by_turn: Mapping[int, list[Pair]]) -> None:
    print(f"{title} (medians in ms, load average {os.getloadavg()[0]:.1f})")
    print("  turn  samples  without   added      95% interval  added Python CPU")
    for turn, pairs in by_turn.items():
        without, added, cpu = median(pairs)
        low, high = _median_interval(pair.added for pair in pairs)
        print(f"  {turn:4}  {len(pairs):7}  {without:7.2f}  {added:6.2f}  {low:6.2f} to {high:6.2f}  {cpu:16.2f}")


def _median_interval(samples: Iterable[float]) -> tuple[float, float]:
    """The number of samples below the true median is binomial, whatever their distribution."""
    ordered = sorted(samples)
    outside = max(0, math.floor((len(ordered) - 1.96 * math.sqrt(len(ordered))) / 2) - 1)
    return ordered[outside], ordered[-1 - outside]
