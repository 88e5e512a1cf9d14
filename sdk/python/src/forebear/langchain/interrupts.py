"""Charges a call once, though LangGraph runs its tool anew after each `interrupt()`.

The resumed call is checked under the paused one's id, which makes it a retry. Any process may resume it, two at once
or again from an old checkpoint, so the engine keeps the score: each call that pauses has a log of numbered nodes. A
pause adds the call's id, and a resumption takes that id by adding the next node, which only one writer can do.
"""

import itertools
import secrets

from forebear import client as rpc
from forebear._gen.forebear.v1 import graph_pb, monitor_pb
from forebear.errors import EngineError
from forebear.message import Message
from forebear.sessions import Session
from forebear.steps import Steps

_PAUSED = "paused call "


def pause(session: Session, key: str, call_id: str) -> Steps[None]:
    """`key` names the model's call. If this fails, the call is only charged again."""
    try:
        length, _ = yield from _last(session, key)
        yield from _append(session, key, length, _PAUSED + call_id)
    except EngineError:
        return


def resume(session: Session, key: str) -> Steps[str]:
    """Returns the id of the paused call, once, and otherwise nothing."""
    length, last = yield from _last(session, key)
    if not last.startswith(_PAUSED):
        return ""
    try:
        yield from _append(session, key, length, f"resumed as {secrets.token_hex(8)}")
    except EngineError as error:
        if error.code != "already_exists":
            raise
        return ""
    return last.removeprefix(_PAUSED)


def _node(key: str, index: int) -> str:
    return Message("system", "", key=f"{key}/interrupt/{index}").id


def _last(session: Session, key: str) -> Steps[tuple[int, str]]:
    """Returns the log's length and the text of its last node."""
    client = yield from session.open_steps()
    text = ""
    for index in itertools.count():
        request = monitor_pb.GetNodesRequest(session=session.id, ids=[_node(key, index)])
        found = (yield from client.call(rpc.GET_NODES, request)).nodes
        if not found or found[0].event is None:
            break
        text = found[0].event.text
    return index, text


def _append(session: Session, key: str, index: int, text: str) -> Steps[None]:
    """Bypasses the session's queue, where an event that the engine refused would stay for good."""
    client = yield from session.open_steps()
    event = graph_pb.Event(id=_node(key, index), role="system", text=text, inputs=graph_pb.Inputs())
    yield from client.call(rpc.RECORD, monitor_pb.RecordRequest(session=session.id, events=[event]))
