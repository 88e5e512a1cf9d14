import random

import pytest

from forebear import ForebearError, Message, ToolCall
from forebear.journal import History, Journal


@pytest.mark.parametrize("as_history", [False, True])
def test_compressed_parent_lists_spell_out_to_the_originals(as_history):
    rng = random.Random(7)
    journal, wanted = Journal(), {}
    views = {agent: ["root"] for agent in "abc"}
    histories = {agent: History() for agent in "abc"}
    for _ in range(600):
        agent = rng.choice("abc")
        view = views[agent]
        if rng.random() < 0.1:
            del view[rng.randrange(len(view))]
            histories[agent] = History()
        histories[agent].extend(view[: rng.randint(len(view) // 2, len(view))])
        parents = histories[agent].then(*view, "instruction", *view[:1]) if as_history else [*view, "instruction"]
        histories[agent].extend(view)
        message = Message("assistant", "", agent=agent)
        journal.add(message, parents)
        wanted[message.id] = [*view, "instruction"]
        view.append(message.id)

    spelled, sent = {}, 0
    for event in (event for batch in journal.batches() for event in batch):
        inputs = event.inputs
        spelled[event.id] = spelled.get(inputs.prefix_of, [])[: inputs.prefix_count] + list(inputs.ids)
        sent += len(inputs.ids)
    assert spelled == wanted
    assert sent < sum(map(len, wanted.values())) / 5


def test_keyed_ids_are_stable_across_releases():
    assert (
        Message("assistant", "é", key="k", calls=[ToolCall("c", "t", {"a": 1})]).id
        == "fb4d0db3e78d91337eb71e59e212b53a"
    )


def test_an_id_follows_the_key_and_the_content():
    ids = {Message("user", text, key=key).id for key, text in [("a", "bc"), ("ab", "c"), ("a", "b"), ("a", "b")]}
    assert len(ids) == 3
    assert Message("user", "same").id != Message("user", "same").id


def test_a_known_message_cannot_be_given_other_inputs():
    journal = Journal()
    journal.add(Message("assistant", "hi", key="k"), ["a"])
    journal.add(Message("assistant", "hi", key="k"), ["a"])
    with pytest.raises(ForebearError, match="other inputs"):
        journal.add(Message("assistant", "hi", key="k"), ["b"])
    assert [len(batch) for batch in journal.batches()] == [1]
