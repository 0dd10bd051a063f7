"""Runs a command, and turns its errors and warnings into Python's."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from lanecast import _gpu_commands, _native
from lanecast._arguments import Arguments
from lanecast._errors import BY_KIND, CheckError, Error, warn
from lanecast._record import Result

R = TypeVar("R", bound=Result)


def refuse_unknown(function: str, options: Mapping[str, Any], known: type) -> None:
    for name in options:
        if name not in known.__annotations__:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def call(command: str, inputs: Mapping[str, Any], options: Mapping[str, Any], kind: type[R]) -> R:
    """The result, after its warnings."""
    result = call_quietly(command, inputs, options, kind)
    for warning in result.warnings:
        warn(warning)
    return result


def call_quietly(
    command: str, inputs: Mapping[str, Any], options: Mapping[str, Any], kind: type[R]
) -> R:
    views, page = reply(command, inputs, options)
    failure = views["json"].pop("error", None)
    result = kind(views, page)
    if failure:
        for warning in result.warnings:
            warn(warning)
        error = CheckError(failure["message"])
        error.result = result
        raise error
    return result


def reply(
    command: str, inputs: Mapping[str, Any], options: Mapping[str, Any]
) -> tuple[dict[str, Any], _native.Page | None]:
    """The command's views. Only a failed check stays in them, as it comes with an answer."""
    with tempfile.TemporaryDirectory(prefix="lanecast-") as folder:
        arguments = Arguments(Path(folder))
        words = [command]
        for name, value in options.items():
            words += arguments.option(name, value)
        words.append("--")
        for name, value in inputs.items():
            words += arguments.values(name, value)

        text, page = _native.reply(words)
        views = json.loads(text)
        # The extension has no back end, so it stops as soon as a command turns to the GPU.
        if error_kind(views) == "gpu":
            views = json.loads(_gpu_commands.reply(words))

    kind = error_kind(views)
    if kind not in (None, "check"):
        raise BY_KIND.get(kind, Error)(arguments.without_files(views["json"]["error"]["message"]))
    return views, page


def error_kind(views: dict[str, Any]) -> Any:
    return views["json"].get("error", {}).get("kind")
