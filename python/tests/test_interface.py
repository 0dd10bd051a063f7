"""The names that a program written for a release can rely on."""

import importlib
import inspect
import json
import typing

import lanecast
import pytest
from lanecast import _options


def names_in(item, options):
    if inspect.isfunction(item):
        return {*inspect.signature(item).parameters, *getattr(options, "__annotations__", [])}
    return {*dir(item), *typing.get_type_hints(item)}


@pytest.mark.parametrize("part", ["", "results", "torch"])
def test_every_released_name_keeps_its_parameters_and_attributes(part, root):
    if part == "torch":
        pytest.importorskip("torch")
    module = importlib.import_module(f"lanecast.{part}") if part else lanecast
    released = json.loads((root / "cli/tests/fixtures/interface-2c8c116.json").read_text())
    for path, inner in released["python"].items():
        place, _, name = path.rpartition(".")
        if place == part:
            keywords = "Advice" if path == "torch.explain" else name.rstrip("_").title()
            present = names_in(getattr(module, name), getattr(_options, keywords, None))
            assert set(inner) <= present, path
