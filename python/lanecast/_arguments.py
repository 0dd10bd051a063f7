"""Turns a function's arguments into the command's, so that one parser checks them both."""

import json
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from lanecast._errors import InputError
from lanecast._record import Record

# Options that take KEY=VALUE. For any other, a dict is the content of a file.
ASSIGNMENTS = {"set", "vary", "sample"}
# Options that take two values as one word, and what joins them.
PAIRS = {"time_range": "..", "wall_time": ","}
# Options that take yes or no. For any other, a bool is a flag.
CHOICES = {"graph"}


class Arguments:
    """The words for one call. Dicts go into files in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "dict"

    def option(self, name: str, value: Any) -> list[str]:
        flag = "--" + name.rstrip("_").replace("_", "-")
        if isinstance(value, bool) and name not in CHOICES:
            return [flag] if value else []
        if isinstance(value, Mapping) and name in ASSIGNMENTS:
            words = [f"{key}={','.join(map(word, listed(each)))}" for key, each in value.items()]
        elif name in PAIRS and value is not None:
            words = [PAIRS[name].join("" if end is None else word(end) for end in listed(value))]
        else:
            words = self.values(name, value)
        return [f"{flag}={each}" for each in words]

    def values(self, name: str, value: Any) -> list[str]:
        values = [] if value is None else listed(value)
        if len(values) == 1:
            return [self.file_or_word(name, values[0])]
        return [self.file_or_word(f"{name}[{index}]", each) for index, each in enumerate(values)]

    def file_or_word(self, name: str, value: Any) -> str:
        if not isinstance(value, Mapping | Record):
            return word(value)
        fields = value.to_dict() if isinstance(value, Record) else value
        try:
            text = json.dumps(
                {**fields, "version": fields.get("version", 1)}, default=plain, allow_nan=False
            )
        except (TypeError, ValueError) as mistake:
            raise InputError(f"{name}: {mistake}") from None
        self.folder.mkdir(exist_ok=True)
        file = self.folder / f"{name}.json"
        file.write_text(text, encoding="utf-8")
        return str(file)

    def without_files(self, message: str) -> str:
        """`message` with each dict called by its argument's name."""
        file = re.escape(f"{self.folder}{os.sep}") + r"([^.]+)\.json(:\d+:\d+)?"
        return re.sub(file, r"\1", message)


def listed(value: Any) -> list[Any]:
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if is_many else [value]


def word(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    return str(value)


def plain(value: Any) -> Any:
    """What JSON has for a value that Python's `json` does not know, such as one of NumPy's."""
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, timedelta):
        return word(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"a file cannot hold {value!r}")
