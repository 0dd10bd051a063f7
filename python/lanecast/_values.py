"""The functions take files, sizes and times in these forms."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeAlias

from lanecast._errors import InputError
from lanecast._native import size_in_bytes
from lanecast._record import Record

File: TypeAlias = str | os.PathLike[str]
# A file, or what it would hold.
Document: TypeAlias = File | Mapping[str, Any] | Record
# Bytes, or text like "8MiB".
Size: TypeAlias = int | str
# Text like "5ms".
Time: TypeAlias = str | timedelta
TimeRange: TypeAlias = tuple[Time | None, Time | None] | str
# A dict, or texts like "link.lanes=8".
Assignments: TypeAlias = Mapping[Any, Any] | Sequence[str]


def in_bytes(name: str, size: Size) -> int:
    try:
        return size_in_bytes(str(size))
    except InputError as mistake:
        raise InputError(f"{name}: {mistake}") from None
