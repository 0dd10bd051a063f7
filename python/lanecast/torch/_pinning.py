"""Pins a tensor's memory where it lies."""

import weakref

import torch
from torch import Tensor

from lanecast.torch._gpu import Gpu


class Pinning:
    """It keeps the memory alive and pinned until it is released, or is itself collected."""

    def __init__(self, tensor: Tensor, gpu: Gpu) -> None:
        # PyTorch asks about the start of a storage, so all of that must be pinned.
        storage = tensor.untyped_storage()
        self.release = weakref.finalize(self, unpin, gpu, storage, storage.data_ptr())
        if not gpu.pin(storage.data_ptr(), storage.nbytes()):
            self.release.detach()


def unpin(gpu: Gpu, kept_alive: torch.UntypedStorage, address: int) -> None:
    gpu.unpin(address)
