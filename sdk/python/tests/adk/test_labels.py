"""A request is compared with the last in bulk, which must notice every edit that a comparison of each part would."""

import copy

import pytest
from google.genai import types

from forebear.adk.labels import Labels

EDITS = {
    "text": lambda parts: setattr(parts[0], "text", "other"),
    "call name": lambda parts: setattr(parts[1].function_call, "name", "other"),
    "call args": lambda parts: parts[1].function_call.args["to"].append("other"),
    "response name": lambda parts: setattr(parts[2].function_response, "name", "other"),
    "response": lambda parts: parts[2].function_response.response.update(result="other"),
    "attachment": lambda parts: setattr(parts[3].inline_data, "data", b"other"),
    "new field": lambda parts: setattr(parts[1], "text", "other"),
    "field that was None": lambda parts: setattr(parts[0], "file_data", types.FileData(file_uri="other")),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_to_an_earlier_part_is_noticed(edit):
    labels = Labels()
    parts = [
        types.Part(text="hello", file_data=None),
        types.Part.from_function_call(name="send", args={"to": ["ann"]}),
        types.Part.from_function_response(name="send", response={"result": "sent"}),
        types.Part.from_bytes(data=b"image", mime_type="image/png"),
    ]
    parts = [labels.labelled(part, (str(index),)) for index, part in enumerate(parts)]

    def resolve(held):
        contents = [types.Content(parts=[part]) for part in held]
        history, rest = labels.resolve(contents, "series", lambda part: ("edited",), exposed=True)
        return list(history.then(*rest))

    assert resolve(parts[:2]) == ["0", "1"]
    assert resolve(parts) == resolve(copy.deepcopy(parts)) == ["0", "1", "2", "3"]
    EDITS[edit](parts)
    assert resolve(parts).count("edited") == 1


@pytest.mark.parametrize(
    ("now", "same"),
    [
        ({"to": {"name": "\udc80", "id": 1}, "cc": ["a", "b"]}, True),
        ({"cc": ("a", "b"), "to": {"id": 1, "name": "\udc80"}}, True),
        ({"cc": ["b", "a"], "to": {"id": 1, "name": "\udc80"}}, False),
        ({"cc": ["a", "b"], "to": {"id": True, "name": "\udc80"}}, False),
        ({"cc": ["a", "b"], "to": {"id": 1, "name": "\udc81"}}, False),
    ],
)
def test_only_the_order_of_keys_may_change(now, same):
    labels, then = Labels(), {"to": {"name": "\udc80", "id": 1}, "cc": ["a", "b"]}
    call = labels.labelled(types.Part.from_function_call(name="send", args=then), ("call",))
    response = labels.labelled(types.Part.from_function_response(name="send", response=then), ("response",))
    call.function_call.args = response.function_response.response = now
    assert [labels.nodes(call), labels.nodes(response)] == ([("call",), ("response",)] if same else [None, None])
