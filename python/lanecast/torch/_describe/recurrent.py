"""Describes a recurrent layer as cuDNN runs it, where the meta device would take each gate apart.

The inputs of all steps are multiplied at once. Each step then has one product and one loop.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from lanecast.torch._describe.loops import loop
from lanecast.torch._describe.recorder import Recorder
from lanecast.torch._describe.shapes import precision_of
from lanecast.torch._describe.writer import LIBRARY_CALL
from lanecast.torch._storages import dense, flat

RECURRENT = (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)


def recurrent(recorder: Recorder, function: Callable[..., Any], args: Any) -> Any:
    # Packed sequences come with the size of each step's batch.
    is_packed = isinstance(args[3], list | tuple)
    rows, weights = args[0], args[3] if is_packed else args[2]
    steps = len(args[1]) if is_packed else rows.shape[1 if args[8] else 0]
    layer = Layer(recorder, f"aten::{function.__name__}", rows, steps, weights)
    return Recurrence.apply(layer, lambda: function(*args), *dense(flat(args)))  # type: ignore[no-untyped-call, unused-ignore]


class Layer:
    def __init__(
        self, recorder: Recorder, name: str, rows: Tensor, steps: int, weights: list[Tensor]
    ) -> None:
        self.recorder, self.name, self.steps = recorder, name, steps
        self.tokens = rows.shape[:-1].numel()
        self.matrices = [each for each in weights if each.dim() == 2]

    def issue(self, backward: bool) -> None:
        batch, ops = -(-self.tokens // self.steps), []
        # Each layer and direction has a matrix for its input, and then one for its state.
        for place, matrix in enumerate(self.matrices):
            gates, inputs = matrix.shape
            sides = (inputs, gates) if backward else (gates, inputs)
            if place % 2:
                gating = {"op": "kernel", "name": self.name} | loop(
                    "streaming", 4 * batch * gates * matrix.element_size(), matrix
                )
                step = [self.product(batch, *sides), gating]
                ops.append({"op": "repeat", "count": self.steps, "ops": step})
            else:
                ops.append(self.product(self.tokens, *sides))
            if backward:
                ops.append(self.product(gates, inputs, self.tokens))
        self.recorder.writer.spend(LIBRARY_CALL)
        self.recorder.writer.issue(self.name, ops)

    def product(self, m: int, n: int, k: int) -> dict[str, Any]:
        precision = precision_of(self.matrices[0], torch.backends.cudnn.rnn.fp32_precision)  # type: ignore[attr-defined, unused-ignore]
        return {
            "op": "kernel",
            "name": self.name,
            "product": dict(m=m, n=n, k=k, precision=precision),
        }

    def gates(self) -> Tensor:
        """What the backward pass needs of all steps."""
        width = sum(len(matrix) for matrix in self.matrices[1::2])
        return self.matrices[0].new_empty(self.tokens, width)


class Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, layer: Layer, run: Callable[[], Any], *operands: Tensor) -> Any:
        with _disable_current_modes():
            results = tuple(each.clone() for each in run())
        layer.recorder.memory.hold([*results, *(each for each in operands if each.is_meta)])
        layer.issue(backward=False)
        context.layer = layer
        context.save_for_backward(*operands, layer.gates())
        return results

    @staticmethod
    def backward(context: Any, *_: Tensor) -> Any:
        context.layer.issue(backward=True)
        # The gates have gradients too.
        context.layer.gates()
        operands = zip(context.saved_tensors, context.needs_input_grad[2:])
        return (
            None,
            None,
            *(torch.empty_like(each) if is_needed else None for each, is_needed in operands),
        )
