"""Records each event before the session service stores it."""

from collections.abc import Iterable

from google.adk.events import Event
from google.genai import types

from forebear.adk import spans, tools
from forebear.adk.content import content_of, part_text, parts_of
from forebear.adk.conversation import event_message, outside_message
from forebear.adk.fingerprint import Fingerprint, fingerprints
from forebear.adk.labels import Nodes, union
from forebear.adk.turn import Actor, Turn
from forebear.message import Message


def record(turn: Turn, event: Event) -> None:
    if event.actions.requested_auth_configs:
        turn.refuse("ADK's request for credentials")
    if event.actions.requested_tool_confirmations:
        turn.refuse("ADK's tool confirmation: let the policy `ask` instead")
    if target := event.actions.transfer_to_agent:
        if (event.branch, target) not in turn.allowed_transfers:
            turn.refuse(f"a transfer to {target!r} that no tool or callback made")
        turn.allowed_transfers = {allowed for allowed in turn.allowed_transfers if allowed[0] != event.branch}
    opens = turn.opening is None and event.author == "user" and not event.actions.compaction
    if opens:
        _record_opening(turn, event)
    else:
        record_content(turn, event)
    for key, value in event.actions.state_delta.items():
        if not opens:
            _record_write(turn, event, key, value)
        elif turn.state.parent is None:
            turn.state.store_outside(key, value)


def record_content(turn: Turn, event: Event) -> None:
    """Can be repeated: what has changed since depends on what the event was, and on `turn.event_inputs`."""
    conversation = turn.conversation
    parts = parts_of(content_of(event))
    earlier = conversation.nodes_of(event)
    if conversation.is_recorded(event) and all(turn.labels.nodes(part) is not None for part in parts):
        return
    if parts:
        turn.require_running()
    given = turn.event_inputs.pop(event.id, None)
    said = fingerprints(content_of(event))
    results = {
        index: _result(turn, event, part, said[index], given or ())
        for index, part in enumerate(parts)
        if part.function_response
    }
    message: Nodes = ()
    actor = turn.actors.get((event.author, event.branch))
    if len(results) < len(parts):
        if results or earlier or given is not None:
            kind = "summary" if event.actions.compaction else "derived"
            inputs = union([*results.values(), earlier, given or ()])
            message = (turn.session.add(event_message(event, "assistant", {"kind": kind}), inputs),)
            if turn.faked.intersection(earlier):
                turn.faked.update(message)
        elif actor and actor.draft is not None:
            message = (_record_reply(turn, actor, actor.draft, event),)
        else:
            turn.refuse(f"a message by {event.author!r} that has no observed producer")
    conversation.remember(event, [results.get(index, message) for index in range(len(parts))], said)
    if actor and (calls := event.get_function_calls()):
        tools.expect(turn, actor, event.branch, calls)


def _record_opening(turn: Turn, event: Event) -> None:
    parts = parts_of(event.content)
    message: Nodes = ()
    if any(not part.function_response for part in parts):
        # ADK authors a delegated request "user". Recording it so would let a model speak for the user.
        opening = event_message(event, "user")
        if turn.opening_author:
            opening = Message(
                "assistant", opening.text, key=event.id, agent=turn.opening_author, metadata={"kind": "delegation"}
            )
        message = (turn.session.add(opening, turn.opening_inputs),)
    nodes = [
        (turn.session.add(outside_message(f"{event.id}/{index}", part, "history")),)
        if part.function_response
        else message
        for index, part in enumerate(parts)
    ]
    turn.conversation.remember(event, nodes)
    turn.opening = union(nodes)


def _record_reply(turn: Turn, actor: Actor, inputs: Iterable[str], event: Event) -> str:
    kind = "callback" if actor.draft_is_faked else "model"
    message = event_message(event, "assistant", {"kind": kind})
    turn.session.add(message, inputs)
    if actor.draft_is_faked:
        turn.faked.add(message.id)
    if message.text:
        actor.said.append(message.id)
    spans.generated(actor.spans, message.id, "faked" if actor.draft_is_faked else "succeeded")
    return message.id


def _result(turn: Turn, event: Event, part: types.Part, said: Fingerprint, reads: Nodes) -> Nodes:
    response = part.function_response
    assert response is not None
    where = (event.branch, response.id or "")
    turn.unanswered.pop(where, None)
    use = turn.uses.get(where)
    if use is None:
        turn.refuse(f"a result of {response.name!r} for a call that was not observed")
    return (use.unchanged(said) or use.respond(part_text(part), reads),)


def _record_write(turn: Turn, event: Event, key: str, value: object) -> None:
    writes = turn.state.claim(key, value, event.branch)
    actor = turn.actors.get((event.author, event.branch))
    nodes = turn.conversation.nodes_of(event)
    # ADK applies output_key last, over whatever a callback wrote.
    is_output = actor and nodes and key == getattr(actor.agent, "output_key", None)
    if actor and is_output and (not writes or any(part.text for part in parts_of(event.content))):
        own_text = "".join(part.text or "" for part in parts_of(event.content) if not part.thought)
        accumulated = isinstance(value, str) and value != own_text and nodes[0] in actor.said
        turn.state.store(event.id, key, value, tuple(actor.said) if accumulated else nodes, event.author)
    elif writes:
        turn.state.store(event.id, key, value, union(write.sources for write in writes), writes[-1].agent)
    else:
        turn.refuse(f"a change to state[{key!r}] that no observed tool, callback or output_key made")
