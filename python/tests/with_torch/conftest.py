import pytest
import torch
from fake_gpu import FakeGpu
from lanecast.torch import _gpu


@pytest.fixture
def gpu(monkeypatch):
    """The stand-in, as the current GPU."""
    fake = FakeGpu()
    monkeypatch.setattr(_gpu, "current", lambda: fake)
    monkeypatch.setattr(_gpu, "holding", lambda tensor: fake)
    return fake


@pytest.fixture
def device(request):
    """A real GPU if there is one, and otherwise the stand-in."""
    if torch.cuda.is_available():
        return "cuda"
    request.getfixturevalue("gpu")
    return "cpu"
