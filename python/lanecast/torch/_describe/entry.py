"""Runs a step with no GPU, and gives the schedule that it would have on one."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_map_only

from lanecast._errors import InputError, warn
from lanecast.torch._describe.as_cuda import as_cuda
from lanecast.torch._describe.recorder import Recorder
from lanecast.torch._describe.weights import meta_weights

# Hosts differ twofold. This is the standard deviation of the logarithm of their time.
HOST_UNCERTAINTY = 0.35


class Description(dict[str, Any]):
    """A schedule, which any command takes and `json.dump` saves."""

    def __init__(self, ops: list[Any], peak_bytes: int, uncosted: dict[str, int]) -> None:
        super().__init__(
            version=1,
            source={"framework": "pytorch"},
            device_memory=peak_bytes,
            uncertainty={"host_work": HOST_UNCERTAINTY},
            ops=ops,
        )
        # The calls of each operator whose cost is not known.
        self.uncosted = uncosted

    @property
    def peak_bytes(self) -> int:
        """The most that its tensors take at once, as `max_memory_allocated` counts it."""
        return int(self["device_memory"])

    def __repr__(self) -> str:
        kernels = sum(op["op"] == "kernel" for op in self["ops"])
        uncosted = f", not costed: {listed(self.uncosted)}" if self.uncosted else ""
        return f"<{kernels} kernels, {self.peak_bytes / 2**30:.3g} GiB at the peak{uncosted}>"


def describe(step: Callable[..., Any], /, *inputs: Any, **named_inputs: Any) -> Description:
    """The schedule of `step(*inputs)` on a GPU, with its peak memory. It needs no GPU.

    with torch.device("meta"):
        model = Model()
    schedule = describe(lambda x: model(x).sum().backward(), torch.empty(32, 1024))
    lanecast.whatif(schedule, vary={"profile": ["l4", "a100", "h100"]})

    The tensors among the inputs are taken to be on the GPU. The step is called twice, and the
    second call is described, since the first makes an optimiser's state.

    `peak_bytes` is what `torch.cuda.max_memory_allocated` would say, less the libraries'
    workspaces. `uncosted` counts the operators whose cost is not known, and large work on the CPU.

    Integers and masks have their true values if they follow from inputs that are on the CPU. Any
    other value that the step branches on counts as 0, with a warning. A module with real weights is
    left as it was, but an optimiser of real weights is refused. Compiled code is described as it
    runs plainly. A variable in which the step stores a result gets a tensor that has no values.
    """
    return record(Recorder(), step, inputs, named_inputs)


def record(
    recorder: Recorder, step: Callable[..., Any], inputs: Any, named_inputs: Any
) -> Description:
    inputs, named_inputs = tree_map_only(Tensor, recorder.place, (inputs, named_inputs))
    with meta_weights(recorder), as_cuda(recorder), recorder:
        for _ in range(2):
            recorder.start_again()
            step(*inputs, **named_inputs)

    ops, uncosted = recorder.writer.ops, dict(recorder.writer.uncosted)
    if not ops:
        raise InputError(
            "the step does nothing on the GPU. Pass its tensors as inputs, or make them under "
            '`with torch.device("meta"):`'
        )
    if uncosted:
        warn(
            f"The cost of these operators is not known: {listed(uncosted)}. The step may "
            "take longer than predicted."
        )
    if recorder.guessed:
        warn(
            f"The step reads values that the meta device lacks: {listed(recorder.guessed)}. They "
            "are taken to be 0 or False, and a mask to select everything. If that changes its "
            "course, pass the integers and masks that decide it as tensors on the CPU."
        )
    return Description(ops, recorder.memory.peak, uncosted)


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in Counter(counts).most_common())
