from types import SimpleNamespace

import pytest
import torch
from fake_gpu import FakeGpu
from lanecast.torch import _gpu
from lanecast.torch._offload import timing


@pytest.fixture
def gpu(monkeypatch):
    """The stand-in, as the current GPU."""
    fake = FakeGpu()
    monkeypatch.setattr(_gpu, "current", lambda: fake)
    monkeypatch.setattr(_gpu, "holding", lambda tensor: fake)
    # Its host takes no time, so that plans do not depend on the machine that runs the tests.
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: 0.0))
    return fake


@pytest.fixture
def device(request):
    """A real GPU if there is one, and otherwise the stand-in."""
    if torch.cuda.is_available():
        return "cuda"
    request.getfixturevalue("gpu")
    return "cpu"
