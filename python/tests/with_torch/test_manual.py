"""Runs the manual's Python, page by page, on a real GPU where there is one."""

import gzip
import re
from pathlib import Path

import pytest
import torch
from lanecast.torch import _explain
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DOCS = Path(__file__).parents[3] / "docs"
EXAMPLES = {
    page.name: examples
    for page in sorted(DOCS.glob("*.md"))
    if (examples := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S))
}
# On these pages the text puts the inputs on the host.
INPUTS_ON_HOST = {"chunks.md", "offloading.md", "whatif.md"}


class Model(nn.Sequential):
    def __init__(self):
        super().__init__(*(nn.Sequential(nn.Linear(64, 64), nn.ReLU()) for _ in range(4)))


def readers_program(device, inputs_device):
    """The names that the manual leaves to its reader."""
    model, criterion = Model().to(device), nn.MSELoss()
    x, y = torch.randn(2, 256, 64, device=inputs_device)
    return {
        "torch": torch,
        "Model": Model,
        "model": model,
        "criterion": criterion,
        "optimiser": torch.optim.SGD(model.parameters(), 0.01),
        "step": lambda x, y: criterion(model(x), y),
        "loader": DataLoader(TensorDataset(x.cpu()), 64),
        "x": x,
        "y": y,
    }


@pytest.fixture
def profiler(device, monkeypatch, root):
    """Without a GPU, a recorded trace takes the place of what `explain` would record."""
    if device == "cpu":
        packed = root / "traces/tests/pytorch/resnet18-pageable.json.gz"
        recorded = gzip.decompress(packed.read_bytes())
        monkeypatch.setattr(_explain, "record", lambda step, trace, *_: trace.write_bytes(recorded))
        monkeypatch.setattr(_explain, "require_gpu", lambda: None)
        monkeypatch.setattr(_explain, "seconds_of", lambda step: 1.0)
        monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)


@pytest.mark.parametrize("page", EXAMPLES)
@pytest.mark.usefixtures("profiler")
def test_the_examples_run(page, device, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = readers_program(device, "cpu" if page in INPUTS_ON_HOST else device)
    for example in EXAMPLES[page]:
        exec(compile(example, page, "exec"), names)
        assert bool(capsys.readouterr().out) == ("print(" in example)
