"""From a PyTorch function to an answer, in one line. It needs PyTorch and a GPU.

lanecast.torch.explain(step)               # what slows `step`, and what to change
run = lanecast.torch.pipeline(model, x)    # `run(x)` overlaps the copies with the model
"""

from lanecast.torch._explain import explain
from lanecast.torch._pipeline import Pipeline, pipeline

__all__ = ["Pipeline", "explain", "pipeline"]
