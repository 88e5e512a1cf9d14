"""What happens when the verdict is `ask`."""

import json
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from protobuf.wkt import Duration

from forebear._gen.forebear.v1.approval_pb import ApprovalState, GetApprovalRequest, SettleApprovalRequest
from forebear.client import GET_APPROVAL, SETTLE_APPROVAL, Client
from forebear.decision import Decision
from forebear.errors import ForebearError
from forebear.steps import Steps, invoke

logger = logging.getLogger("forebear")

_LONGEST_POLL_SECONDS = 30


@dataclass(frozen=True)
class ApprovalRequest:
    """A call that waits for a person."""

    session: str
    agent: str
    tool: str
    args_json: str
    decision: Decision

    @property
    def args(self) -> Any:
        """A copy of the exact arguments that were checked."""
        return json.loads(self.args_json, parse_float=Decimal)


@dataclass(frozen=True)
class ApprovalQueue:
    """An approver that waits, for up to `timeout` seconds, for someone to run `forebear approvals approve`."""

    timeout: float = 300


Approver = Callable[[ApprovalRequest], bool | Awaitable[bool]] | ApprovalQueue


def seek(client: Client, approver: Approver, request: ApprovalRequest) -> Steps[str]:
    """Has the request settled. Returns why it was not approved, or nothing if it was."""
    approval = request.decision.approval_id
    if isinstance(approver, ApprovalQueue):
        return (yield from _wait(client, approval, approver.timeout))
    if not client.can_approve:
        raise ForebearError(
            "an approver callback needs an approver's key: pass approver_token to forebear.configure, "
            "or set FOREBEAR_APPROVER_TOKEN"
        )
    refusal = yield from consult(lambda: approver(request))
    yield from client.call(SETTLE_APPROVAL, SettleApprovalRequest(id=approval, approve=not refusal))
    return refusal


def consult(ask: Callable[[], object]) -> Steps[str]:
    """Calls an approver function. Returns why it did not approve, or nothing if it returned True."""
    try:
        return "" if (yield from invoke(ask)) is True else "the approver rejected it"
    except Exception as error:
        # Only the type is logged, since the message may quote the arguments.
        logger.warning("the approver raised %s", type(error).__name__)
        return "the approver failed"


def _wait(client: Client, approval: str, timeout: float) -> Steps[str]:
    deadline = time.monotonic() + timeout
    while True:
        seconds = max(0, min(deadline - time.monotonic(), _LONGEST_POLL_SECONDS))
        wait = Duration(seconds=int(seconds), nanos=int(seconds % 1 * 1e9))
        reply = yield from client.call(GET_APPROVAL, GetApprovalRequest(id=approval, wait=wait), waits=seconds)
        match reply.approval.state if reply.approval else None:
            case ApprovalState.APPROVED:
                return ""
            case ApprovalState.REJECTED:
                return "the approver rejected it"
            case ApprovalState.PENDING if time.monotonic() < deadline:
                continue
            case _:
                return "nobody approved it in time"
