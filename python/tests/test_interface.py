"""The names that a program written for a release can rely on."""

import importlib
import inspect
import json
import typing

import lanecast
import pytest
from lanecast import _options

# Names that were given up on purpose, each with the words of its step in the changelog.
GIVEN_UP = {("torch.pipeline", "x"): "write `pipeline(f, t)` for `pipeline(function=f, x=t)`"}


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
            assert set(inner) - present == {name for at, name in GIVEN_UP if at == path}, path


def test_a_name_that_was_given_up_has_its_upgrade_step(root):
    changelog = (root / "CHANGELOG.md").read_text()
    assert all(step in changelog for step in GIVEN_UP.values())
