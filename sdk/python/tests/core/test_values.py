import dataclasses
import datetime
import enum
import json
import random
import uuid
from decimal import Decimal
from pathlib import PurePosixPath

import pydantic
import pytest

from forebear.values import NotJSONError, is_error, to_json, to_text


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: int


class Mail(pydantic.BaseModel):
    sender: str = pydantic.Field(alias="from")
    bcc: str = pydantic.Field(exclude=True)
    link: pydantic.AnyUrl
    amount: Decimal


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (Decimal("0.10000000000000000001"), "0.10000000000000000001"),
        (12345678901234567890123, "12345678901234567890123"),
        pytest.param(-(10**5000), "-1" + "0" * 5000, id="more digits than str() allows"),
        ({1: True, None: None}, '{"1":true,"null":null}'),
        ({"b", "a"}, '["a","b"]'),
        ((Colour.RED, Point(1), PurePosixPath("/a")), '["red",{"x":1},"/a"]'),
        (datetime.date(2026, 1, 2), '"2026-01-02"'),
        (uuid.UUID(int=1), '"00000000-0000-0000-0000-000000000001"'),
        ([b"text", b"\xff"], '["text",{"base64":"/w=="}]'),
        (
            Mail.model_validate({"from": "a", "bcc": "b", "link": "https://x.example/", "amount": "1.50"}),
            '{"from":"a","bcc":"b","link":"https://x.example/","amount":1.50}',
        ),
    ],
)
def test_values_are_written_exactly(value, text):
    assert to_json(value) == text


def test_plain_values_round_trip():
    rng = random.Random(6)

    def value(depth):
        kind = rng.randrange(6 if depth else 4)
        if kind < 4:
            text = "".join(rng.choices('a"\\\n\x00é\u2028😀', k=rng.randrange(5)))
            return [text, rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30), rng.getrandbits(80), None][kind]
        items = [value(depth - 1) for _ in range(rng.randrange(4))]
        return items if kind == 4 else {f'"{i}': item for i, item in enumerate(items)}

    for _ in range(500):
        original = value(4)
        assert json.loads(to_json(original)) == original


loop: list = []
loop.append(loop)


@pytest.mark.parametrize("value", [float("nan"), Decimal("Infinity"), {1: 1, "1": 2}, object(), "\ud800", loop])
def test_a_value_with_no_exact_form_is_refused_as_an_argument_but_kept_as_a_result(value):
    with pytest.raises(NotJSONError):
        to_json({"field": value})
    assert "field" in to_text({"field": value})


@pytest.mark.parametrize(
    ("value", "failed"),
    [
        ({"error": "no"}, True),
        ({"error": ""}, True),
        ('{"error": "no"}', True),
        ({"error": None}, False),
        ({"error": False}, False),
        ({"inner": {"error": "no"}}, False),
        ('the word "error"', False),
    ],
)
def test_only_a_top_level_error_field_is_a_failure(value, failed):
    assert is_error(value) is failed
