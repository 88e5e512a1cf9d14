"""The count of repeated contents is never more than comparing their labels would give."""

import random

from google.adk.events import Event
from google.genai import types

from forebear.adk.labels import Labels, label_of
from forebear.adk.sources import Sources


async def test_a_repeat_is_claimed_only_for_the_same_labels_in_the_same_places():
    rng, labels, sources = random.Random(3), Labels(), Sources()

    def message(labelled=True):
        content = types.Content(role="user", parts=[types.Part(text="same")])
        return labels.labelled_content(content, ()) if labelled else content

    events, last, claimed = [], [], 0
    for _ in range(400):
        events = [*(events[-30:] if rng.random() < 0.05 else events), Event(author="user", content=message())]
        if rng.random() < 0.1:
            events[rng.randrange(len(events))] = Event(author="user", content=message())
        contents = [event.content.model_copy(deep=True) for event in events]
        for _ in range(rng.choice([0, 0, 0, 1, 2])):
            contents.insert(rng.randint(0, len(contents)), message(labelled=rng.random() < 0.5))
        if exposed := rng.random() < 0.1:
            contents[rng.randrange(len(contents))] = message()
        if rng.random() < 0.9:
            sources.select(events)

        count = sources.repeated("series", contents, exposed=exposed)
        held = [label_of(content.parts[0]) for content in contents]
        assert held[:count] == last[:count] and all(held[:count])
        last, claimed = held, claimed + bool(count)
    assert claimed > 150
