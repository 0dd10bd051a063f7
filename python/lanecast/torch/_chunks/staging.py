"""Moves tensors between ordinary memory and pinned buffers."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from lanecast import _native
from lanecast.torch._rows import is_dense

Copy = Callable[[Tensor, Tensor], Tensor]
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

    def copy_for(self, source: Iterable[object]) -> Copy:
        """A source that works in this process may leave PyTorch's threads spinning on all cores.

        They then stage several times as fast as other threads, which would wait for those cores.
        """
        has_workers = isinstance(source, DataLoader) and source.num_workers > 0
        return self.copy if has_workers else Tensor.copy_


def lie_alike(one: Tensor, other: Tensor) -> bool:
    """Whether equal bytes in the two mean equal values."""
    same = (one.dtype, one.shape, one.stride()) == (other.dtype, other.shape, other.stride())
    return same and is_plain(one) and is_plain(other)


def is_plain(tensor: Tensor) -> bool:
    if type(tensor) is not Tensor or not tensor.is_cpu or not is_dense(tensor):
        return False
    return not (tensor.is_conj() or tensor.is_neg() or tensor.data_ptr() == 0)
