"""Runs a command, and turns its errors and warnings into Python's."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from lanecast import _gpu_commands, _native
from lanecast._errors import BY_KIND, CheckError, Error, warn
from lanecast._record import Result
from lanecast._request import request

R = TypeVar("R", bound=Result)


def refuse_unknown(function: str, options: Mapping[str, Any], known: type) -> None:
    for name in options:
        if name not in known.__annotations__:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def call(command: str, kind: type[R], /, **arguments: Any) -> R:
    """The result, after its warnings."""
    views, page = reply(command, **arguments)
    failure = views["json"].pop("error", None)
    result = kind(views, page)
    for warning in result.warnings:
        warn(warning)
    if failure:
        error = CheckError(failure["message"])
        error.result = result
        raise error
    return result


def reply(command: str, /, **arguments: Any) -> tuple[dict[str, Any], _native.Page | None]:
    """The command's views. Only a failed check stays in them, as it comes with an answer."""
    asked = request(command, arguments)
    text, page = _native.reply(asked) or (_gpu_commands.reply(asked), None)
    views = json.loads(text)
    error = views["json"].get("error")
    if error and error["kind"] != "check":
        raise BY_KIND.get(error["kind"], Error)(error["message"])
    return views, page
