"""Answers with the real acgs-lite, for the differential test and the benchmark.

Reads [{"constitution": YAML, "calls": [{"text", "context"}]}] and writes, for each constitution,
the outcome of each call and the mean time of one validation over the given number of rounds.
"""

import gc
import json
import sys
import time
from typing import Any

from acgs_lite import Constitution, ConstitutionalViolationError, GovernanceEngine

REVIEW = {"require_human_review", "escalate_to_senior"}


def outcome(engine: Any, actions: dict[str, str], call: dict[str, Any]) -> dict[str, Any]:
    try:
        result = engine.validate(call["text"], context=call["context"])
    except ConstitutionalViolationError as halt:
        return {"verdict": "deny", "rules": [halt.rule_id]}
    stopping = [violation.rule_id for violation in result.violations]
    verdict = "deny"
    if result.valid:
        verdict = "allow"
    elif all(actions[rule] in REVIEW for rule in stopping):
        verdict = "ask"
    return {"verdict": verdict, "rules": stopping + [warning.rule_id for warning in result.warnings]}


def run(case: dict[str, Any], rounds: int) -> dict[str, Any]:
    constitution = Constitution.from_yaml_str(case["constitution"])
    engine = GovernanceEngine(constitution, strict=False)
    actions = {rule.id: rule.workflow_action.value for rule in constitution.rules}
    outcomes = [outcome(engine, actions, call) for call in case["calls"]]
    start = time.perf_counter_ns()
    for call in case["calls"] * rounds:
        engine.validate(call["text"])
    elapsed = time.perf_counter_ns() - start
    return {"outcomes": outcomes, "nanoseconds": elapsed / max(1, rounds * len(outcomes))}


if __name__ == "__main__":
    gc.freeze()  # Each new engine runs a full collection.
    json.dump([run(case, int(sys.argv[1])) for case in json.load(sys.stdin)], sys.stdout)
