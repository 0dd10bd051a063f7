"""Notes the operators of one plain call of a step, and the memory that they use."""

import traceback
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from lanecast.torch._gpu import Gpu
from lanecast.torch._graphs.refusal import place
from lanecast.torch._graphs.watches import CONSTANTS
from lanecast.torch._observer import Observer
from lanecast.torch._rounding import Rounding
from lanecast.torch._storages import Key, dense, flat, is_wrapper, key_of, whole, written_by

COPIES = {"_to_copy", "to", "copy_"}
# They take no more than the shape of a tensor.
SHAPED_LIKE = {"empty_like", "is_pinned"}
READS = {"_local_scalar_dense", "item", "is_nonzero", "equal", "nonzero", "masked_select"}
COLLECTIVES = {"c10d", "_c10d_functional"}


class Work(Observer):
    def __init__(self, gpu: Gpu, arguments: list[Tensor], gradients: dict[Key, list[int]]) -> None:
        """`gradients` numbers those that exist at the start. They may lie anywhere next time."""
        super().__init__()
        self.gpu, self.gradients = gpu, gradients
        self.arguments = {key_of(each) for each in arguments if each.layout == torch.strided}
        self.made: set[Key] = set()

        # Each operator with its arguments, in a form that is equal for calls that do the same.
        self.operators: list[tuple[object, ...]] = []
        # The blocks that outlast the call, such as weights.
        self.lasting: dict[Key, Tensor] = {}
        self.written: set[Key] = set()
        # The tensors in them that may get a gradient, by their identity.
        self.leaves: dict[int, Tensor] = {}
        self.used_gradients: set[int] = set()
        self.rounding = Rounding()
        self.reads_back = False
        self.uses_host_memory = False
        # The first reason why no graph can do this work.
        self.obstacle: str | None = None

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if any(map(is_wrapper, types)):
            # It first turns this into plain operators.
            return NotImplemented
        kwargs = kwargs or {}
        if op.namespace == "profiler":
            return op(*args, **kwargs)
        given = [*args, *kwargs.values()]
        inputs = flat(given)
        if op is torch.ops.aten.lift_fresh.default:
            self.made.add(key_of(args[0]))
        self.operators.append((op, *map(self.described, inputs)))
        self.judge_randomness(op, given)
        tensors = dense(inputs)
        known = set(map(key_of, tensors))
        self.written |= {key_of(each) for each in written_by(op, args, kwargs)} - self.made

        result = op(*args, **kwargs)
        outputs = dense(flat([result]))
        new = {key_of(each) for each in outputs} - known
        self.made |= new
        self.rounding.add(op, result)
        if new or not op.is_view:
            self.judge(op, tensors, outputs)
        return result

    def described(self, value: object) -> object:
        if not isinstance(value, Tensor):
            return repr(value) if isinstance(value, CONSTANTS) else type(value)
        if value.layout != torch.strided or value.is_nested:
            self.obstruct("it uses a sparse or nested tensor", "Keep that work outside the step")
            return None
        key, shape = key_of(value), (value.shape, value.dtype)
        if key in self.made or key in self.arguments:
            return shape
        if key in self.gradients:
            self.used_gradients.update(self.gradients[key])
            return shape
        if value.requires_grad and value.is_leaf:
            self.leaves[id(value)] = value
        if key not in self.lasting:
            self.lasting[key] = whole(value)
        return (*shape, key, value.storage_offset())

    def judge(self, op: OpOverload, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        gpu, name = self.gpu, op.overloadpacket.__name__
        on_host = [each for each in (*inputs, *outputs) if gpu.is_on_host(each)]
        on_gpu = [each for each in (*inputs, *outputs) if gpu.holds(each)]
        if op.namespace in COLLECTIVES:
            self.obstruct("it communicates with other processes", "Keep that outside the step")
        elif len(on_host) + len(on_gpu) < len(inputs) + len(outputs):
            self.obstruct(
                f"it works on another device than the current one, {gpu.device}",
                "Call torch.cuda.set_device first, and give a step that uses one GPU",
            )
        elif name in SHAPED_LIKE:
            pass
        elif name in COPIES and on_host and on_gpu:
            self.judge_copy(on_host[0], is_input=gpu.holds(outputs[0]))
        elif torch.Tag.nondeterministic_seeded in op.tags and not on_gpu:
            self.obstruct("it draws random numbers on the host", "Draw them on the GPU")
        else:
            self.reads_back |= bool(on_gpu) and name in READS
            for tensor in on_host:
                self.note_read(tensor)

    def judge_randomness(self, op: OpOverload, given: list[Any]) -> None:
        """A replay follows PyTorch's own generator, and no other."""
        if any(isinstance(each, torch.Generator) for each in given):
            self.obstruct("it draws from a generator of its own", "Draw outside the step")
        elif is_recurrent_with_dropout(op, given):
            self.obstruct(
                "its recurrent network has dropout, whose random state cuDNN keeps to itself",
                "Put nn.Dropout between networks of one layer",
            )

    def judge_copy(self, on_host: Tensor, is_input: bool) -> None:
        key = key_of(on_host)
        if key in self.lasting and self.gpu.is_pinned(on_host):
            self.uses_host_memory = True
        elif key in self.arguments and is_input:
            pass
        elif is_input:
            self.obstruct(
                "it copies a tensor to the GPU that is neither an argument nor pinned and kept",
                "Make that tensor on the GPU, or pass it as an argument",
            )
        else:
            self.obstruct(
                "it copies a result to the host", "Return the result, and copy it outside the step"
            )

    def note_read(self, tensor: Tensor) -> None:
        """Of values that the host computes with. A graph would keep those of its capture."""
        if self.gpu.is_on_host(tensor) and key_of(tensor) not in self.made:
            self.obstruct(
                "it computes with a tensor on the host",
                "Move that tensor to the GPU first, or do that work outside the step",
            )

    def obstruct(self, what: str, remedy: str) -> None:
        if self.obstacle is None:
            self.obstacle = f"{what}{place(traceback.extract_stack())}. {remedy}"


def is_recurrent_with_dropout(op: OpOverload, given: list[Any]) -> bool:
    if op is not torch.ops.aten._cudnn_rnn.default:
        return False
    named = dict(zip((parameter.name for parameter in op._schema.arguments), given))
    return bool(named["train"] and named["dropout"])
