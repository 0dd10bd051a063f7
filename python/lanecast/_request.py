"""Writes a function's arguments as the JSON of a request, which the library reads and checks."""

import json
import numbers
import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from lanecast._errors import InputError
from lanecast._record import Record


def request(command: str, arguments: Mapping[str, Any]) -> str:
    options = {}
    for name, value in arguments.items():
        try:
            if value is not None:
                options[name.rstrip("_")] = plain(value)
        except (ValueError, RecursionError) as mistake:
            raise InputError(f"{name}: {mistake}") from None
    return json.dumps([command, options])


def plain(value: Any) -> Any:
    """What JSON has for a value of Python's or NumPy's."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | bytes | os.PathLike):
        return text(value)
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, Record):
        return value.to_dict()
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real) and abs(float(value)) < float("inf"):
        return float(value)
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, Iterable):
        return [plain(each) for each in value]
    raise ValueError(f"{value!r} is not a number, a text, a list or a dict")


def text(value: str | bytes | os.PathLike[Any]) -> Any:
    """A file's name need not be Unicode, and then goes as its bytes."""
    encoded = os.fsencode(value)
    try:
        return encoded.decode()
    except UnicodeDecodeError:
        return {"Unix": list(encoded)}
