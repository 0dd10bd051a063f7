"""Keeps the `.grad` of a step's parameters, which a replay must set as the plain step would."""

import operator
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from lanecast.torch._storages import Key, dense, key_of

Gradients = list[Tensor | None]
gradient_of = operator.attrgetter("grad")


def parameters_among(tensors: Iterable[Tensor]) -> list[Tensor]:
    leaves = (tensor for tensor in tensors if tensor.is_leaf)
    return [leaf for leaf in leaves if leaf.requires_grad or leaf.grad is not None]


def gradients_of(parameters: Sequence[Tensor]) -> Gradients:
    return list(map(gradient_of, parameters))


def present(gradients: Gradients) -> list[bool]:
    return [gradient is not None for gradient in gradients]


def numbers_by_block(gradients: Gradients) -> dict[Key, list[int]]:
    """Several may share one, as those of a recurrent network do."""
    numbers: dict[Key, list[int]] = {}
    for index, gradient in enumerate(gradients):
        for tensor in dense([gradient]):
            numbers.setdefault(key_of(tensor), []).append(index)
    return numbers


def assign(parameters: Sequence[Tensor], gradients: Gradients) -> None:
    for parameter, gradient in zip(parameters, gradients):
        if parameter.grad is not gradient:
            parameter.grad = gradient


def copy_all(targets: list[Tensor], sources: list[Tensor]) -> None:
    """With a few kernels, however many they are."""
    if targets:
        with torch.no_grad():
            torch._foreach_copy_(targets, sources)
