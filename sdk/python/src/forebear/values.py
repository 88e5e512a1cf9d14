"""Python values as the JSON that a policy sees.

The json module will not do: it rounds or refuses a Decimal, writes NaN, and lets 1 and "1" become one key twice.
"""

import base64
import contextlib
import dataclasses
import datetime
import enum
import json
import math
import os
import uuid
from collections.abc import Callable, Mapping, Set
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

# Packages whose values, such as URLs and addresses, are faithfully shown by str().
_TEXTUAL_PACKAGES = frozenset({"ipaddress", "pydantic", "pydantic_core"})


class NotJSONError(ValueError):
    """A value has no exact JSON form. The message names its type and never the value."""


def to_json(value: object) -> str:
    """Returns exact JSON text, or raises NotJSONError. Arguments are written so: a check must not see less."""
    try:
        text = _encode(value, _refuse)
        text.encode()
    except RecursionError:
        raise NotJSONError("a value that contains itself or is nested too deeply") from None
    except UnicodeEncodeError:
        raise NotJSONError("a string that is not valid Unicode") from None
    return text


def arguments_json(args: object) -> str:
    """Returns a call's arguments as JSON. A string is taken to be JSON already, and is left for the engine to judge."""
    if isinstance(args, str):
        to_json(args)
        return args
    return to_json({} if args is None else args)


def object_json(value: Mapping[str, object] | str | None) -> str:
    """Returns a config or a context as JSON, or nothing if it is empty. A string is taken to be JSON already."""
    return value if isinstance(value, str) else to_json(value) if value else ""


def to_text(value: object) -> str:
    """Returns a result as text: a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else to_lenient_json(value)


def to_lenient_json(value: object) -> str:
    """Returns JSON with str() of what has no JSON form, or else the repr() of the whole."""
    try:
        return _encode(value, _as_string)
    except RecursionError, NotJSONError:
        return repr(value)


def is_error(value: object) -> bool:
    """Whether a tool's return value, or its JSON, reports a failure in a top-level `error` field."""
    if isinstance(value, str) and '"error"' in value:
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    if not isinstance(value, Mapping):
        return False
    error = value.get("error")
    return error is not None and error is not False


def _as_string(value: object) -> str:
    return encode_basestring(str(value))


def _refuse(value: object) -> str:
    if isinstance(value, float | Decimal):
        raise NotJSONError("a number that is not finite")
    raise NotJSONError(f"a value of type {type(value).__name__}")


def _encode(value: Any, otherwise: Callable[[object], str]) -> str:
    # This runs for every value in a result, and `match` would double its time.
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, (list, tuple)):
        return "[" + ",".join([_encode(item, otherwise) for item in value]) + "]"
    if value is None:
        return "null"
    if isinstance(value, int):
        if type(value) is bool:
            return "true" if value else "false"
        return int.__repr__(value) if value.bit_length() < 1000 else str(Decimal(value))  # repr() limits the digits.
    if isinstance(value, float) and math.isfinite(value):
        return float.__repr__(value)
    if isinstance(value, (dict, Mapping)):
        members = {_key(key): _encode(item, otherwise) for key, item in value.items()}
        if len(members) < len(value):
            raise NotJSONError("two keys that are the same in JSON")
        return "{" + ",".join([f"{key}:{item}" for key, item in members.items()]) + "}"
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if isinstance(value, Set):
        return "[" + ",".join(sorted(_encode(item, otherwise) for item in value)) + "]"
    plain = _plain(value)
    return otherwise(value) if plain is value else _encode(plain, otherwise)


def _key(key: object) -> str:
    if isinstance(key, str):
        return encode_basestring(key)
    text = _encode(key, _refuse)
    return text if text.startswith('"') else encode_basestring(text)


def _plain(value: Any) -> object:
    """Returns a well-known type's value as built-in types, and any other value itself."""
    kind: Any = type(value)
    match value:
        case enum.Enum():
            return value.value
        case os.PathLike():
            return os.fspath(value)
        case datetime.date() | datetime.time():
            return value.isoformat()
        case datetime.timedelta():
            return value.total_seconds()
        case bytes() | bytearray():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return {"base64": base64.b64encode(value).decode()}
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    if hasattr(kind, "__pydantic_root_model__"):
        return value.root if kind.__pydantic_root_model__ else model_fields(value)
    if isinstance(value, uuid.UUID) or kind.__module__.partition(".")[0] in _TEXTUAL_PACKAGES:
        return str(value)
    return value


def model_fields(model: Any) -> dict[str, object]:
    """Returns a pydantic model's fields, under the names in its schema.

    model_dump() would apply the model's own serializers and exclusions, and so could hide what a tool will read.
    """
    declared = type(model).model_fields
    fields = {declared[name].alias or name: value for name, value in vars(model).items() if name in declared}
    return {**(model.model_extra or {}), **fields}
