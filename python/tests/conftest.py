"""The tests run on the installed wheel, from any folder."""

import importlib.util
import shutil
import sys
from pathlib import Path

import pytest

collect_ignore = [] if importlib.util.find_spec("torch") else ["with_torch"]


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    """Keeps the default profile and the terminal of whoever runs the tests out of them."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("LINES", "32")
    return tmp_path / "settings"


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def command():
    return shutil.which("lanecast", path=Path(sys.executable).parent)
