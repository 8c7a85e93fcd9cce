"""The processes that torchrun starts for one run. A process on its own is rank 0 of 1."""

from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

Value = TypeVar("Value")


def count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def own() -> int:
    return dist.get_rank() if count() > 1 else 0


class Summed(torch.autograd.Function):
    """The sum of a tensor over all ranks. Every rank's loss depends on it, so gradients are summed too."""

    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return Summed.forward(context, gradient)
