"""The forms in which a policy can be given. Only the engine reads what is inside them."""

import datetime
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Literal, Self

from forebear import engine, settings
from forebear._gen.forebear.v1 import monitor_pb, policy_pb
from forebear.client import FORMAT_TOOL_CALL
from forebear.errors import PolicyError
from forebear.steps import Steps, run
from forebear.values import arguments_json, to_json

Severity = Literal["critical", "high", "medium", "low"]
WorkflowAction = Literal[
    "warn", "require_human_review", "escalate_to_senior", "block", "block_and_notify", "halt_and_alert"
]


@dataclass(frozen=True)
class Rule:
    """One rule of a constitution, with the fields that it has in a constitution file."""

    id: str
    text: str
    _: KW_ONLY
    severity: Severity = "high"
    keywords: Sequence[str] = ()
    patterns: Sequence[str] = ()
    workflow_action: WorkflowAction | None = None
    enabled: bool = True
    condition: Mapping[str, object] | None = None
    valid_from: datetime.date | str | None = None
    valid_until: datetime.date | str | None = None


@dataclass(frozen=True)
class Constitution:
    """Keyword and pattern rules built in code. It allows what none of its rules stops."""

    rules: Sequence[Rule]
    _: KW_ONLY
    name: str = "constitution"
    governance: bool = False
    """Apply the rules of `std/governance` too."""


@dataclass(frozen=True)
class Policy:
    """A policy's files as (name, text) pairs, the entry first. Load one once to use it in many sessions."""

    sources: tuple[tuple[str, str], ...]

    @classmethod
    def load(cls, policy: PolicyLike) -> Policy:
        """Takes Datalog text, a `std/…` name, the path of a policy or constitution, or a Constitution."""
        match policy:
            case Policy():
                return policy
            case Constitution():
                return cls._from_constitution(policy)
            case os.PathLike():
                return cls._from_file(Path(policy))
            case str() if re.fullmatch(r"std/[\w/-]+", policy):
                return cls(((policy, ""),))
            case str() if re.fullmatch(r"(?i).*\.(dl|ya?ml|json)", policy):
                return cls._from_file(Path(policy))
            case str():
                return cls((("policy.dl", policy),))
        raise PolicyError(f"a policy is text, a path or a forebear.Constitution, not a {type(policy).__name__}")

    @classmethod
    def _from_file(cls, path: Path) -> Self:
        bundle = subprocess.run(
            [engine.binary(), "bundle", path.expanduser().absolute()], stdin=subprocess.DEVNULL, capture_output=True
        )
        if bundle.returncode != 0:
            raise PolicyError(bundle.stderr.decode(errors="replace").strip())
        return cls(tuple((source.name, source.text) for source in policy_pb.Policy.from_json(bundle.stdout).sources))

    @classmethod
    def _from_constitution(cls, constitution: Constitution) -> Self:
        # An absent workflow_action follows the severity, whereas a null one denies.
        rules = [{k: v for k, v in asdict(rule).items() if v is not None} for rule in constitution.rules]
        own = ("constitution.yaml", to_json({"name": constitution.name, "rules": rules}))
        if not constitution.governance:
            return cls((own,))
        return cls((("policy.dl", 'import "std/governance"\nimport "./constitution.yaml"\nallow.\n'), own))

    def to_wire(self) -> policy_pb.Policy:
        return policy_pb.Policy(sources=[policy_pb.PolicySource(name=name, text=text) for name, text in self.sources])


def format_tool_call(tool: str, args: object) -> str:
    """Returns the text that a constitution's rules are matched against for this call."""

    def steps() -> Steps[str]:
        client = yield from settings.current().client()
        request = monitor_pb.FormatToolCallRequest(tool=tool, args_json=arguments_json(args))
        return (yield from client.call(FORMAT_TOOL_CALL, request)).text

    return run(steps())


PolicyLike = str | os.PathLike[str] | Constitution | Policy
