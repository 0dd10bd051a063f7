"""From a PyTorch function to an answer, in one line. It needs PyTorch.

lanecast.torch.explain(step)               # what slows `step`, and what to change
run = lanecast.torch.pipeline(model, x)    # `run(x)` overlaps the copies with the model
lanecast.torch.offload(model, x)           # streams the weights that do not fit
lanecast.torch.describe(step, x)           # a schedule of `step(x)`, for any GPU

Most others make the changes that `explain` advises. All but the two that describe need a GPU.
"""

from lanecast.torch._chunks.entry import pipeline
from lanecast.torch._chunks.pipeline import Pipeline
from lanecast.torch._chunks.stream_pipeline import StreamPipeline
from lanecast.torch._describe.entry import Description, describe
from lanecast.torch._explain import explain
from lanecast.torch._graphs.graphed import Graphed, graphed
from lanecast.torch._offload.describing import describe_layers
from lanecast.torch._offload.entry import Offloaded, offload
from lanecast.torch._transfers import copied_together, prefetched, send_back

__all__ = [
    "Description",
    "Graphed",
    "Offloaded",
    "Pipeline",
    "StreamPipeline",
    "copied_together",
    "describe",
    "describe_layers",
    "explain",
    "graphed",
    "offload",
    "pipeline",
    "prefetched",
    "send_back",
]
