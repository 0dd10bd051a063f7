"""Moves tensors between ordinary memory and pinned buffers."""

import torch
from torch import Tensor

from lanecast import _native
from lanecast.torch._rows import is_dense

# More threads get no more from the host's memory than the link can take.
MOST_THREADS = 16
# Waking the threads takes about as long as one of them needs for this.
LEAST_SHARED_BYTES = 1 << 20


class Stager:
    def __init__(self) -> None:
        self.threads = min(torch.get_num_threads(), MOST_THREADS)
        self.crew = _native.Crew(self.threads)

    def copy(self, target: Tensor, source: Tensor) -> Tensor:
        """As `target.copy_(source)`, for tensors on the host that share no memory."""
        if source.nbytes < LEAST_SHARED_BYTES or not lie_alike(target, source):
            return target.copy_(source)
        self.crew.copy(target.data_ptr(), source.data_ptr(), source.nbytes)
        torch.autograd.graph.increment_version(target)
        return target


def lie_alike(one: Tensor, other: Tensor) -> bool:
    """Whether equal bytes in the two mean equal values."""
    same = (one.dtype, one.shape, one.stride()) == (other.dtype, other.shape, other.stride())
    return same and is_plain(one) and is_plain(other)


def is_plain(tensor: Tensor) -> bool:
    if type(tensor) is not Tensor or not tensor.is_cpu or not is_dense(tensor):
        return False
    return not (tensor.is_conj() or tensor.is_neg() or tensor.data_ptr() == 0)
