"""The processes that torchrun starts for one run. A process on its own is rank 0 of 1.

Whatever here exchanges values must be called by every rank, in the same order.
"""

import atexit
import gc
import os
import time
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from boxpaint.errors import BoxpaintError
from boxpaint.runtime.devices import DeviceLike, choose_device
from boxpaint.runtime.terminal import console

Value = TypeVar("Value")


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if world_size() > 1 else 0


def init(name: DeviceLike) -> torch.device:
    """Meet the other ranks, if torchrun started any. Returns this rank's device."""
    device = choose_device(name)
    if world_size() == 1 and "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1:
        if device.type == "cuda":
            here, gpus = int(os.environ["LOCAL_WORLD_SIZE"]), torch.cuda.device_count()
            if here > gpus:
                raise BoxpaintError(f"{here} ranks need a GPU each, not {gpus}. Lower --nproc-per-node.")
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        elif device.type != "cpu":
            raise BoxpaintError(f"ranks cannot share {device.type}. Leave torchrun out, or use --device cpu.")
        store, own, size = next(dist.rendezvous("env://"))  # type: ignore[attr-defined]
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, store=_unused_part(store, own, size), rank=own, world_size=size)
        atexit.register(_leave)
        console.quiet = own > 0
    return device


def _leave() -> None:
    """A gloo thread that frees a tensor while Python shuts down aborts the process, so let them end."""
    gc.collect()  # the group's threads are joined only once no DistributedDataParallel holds it
    dist.destroy_process_group()
    time.sleep(0.1)  # lets go of the GIL, for the threads of a group that the caller still holds


def _unused_part(store: Any, rank: int, size: int) -> Any:
    """torchrun's store outlives a restart, with the dead ranks' addresses in it. So rank 0 names a new part.

    The count of restarts would not serve as that name, since it differs between machines.
    """
    name = uuid.uuid4().hex
    if rank > 0:
        store.set(f"asks/{rank}", name)
        name = store.get(f"answer/{name}").decode()
        store.add(f"heard/{name}", 1)
    while rank == 0 and store.add(f"heard/{name}", 0) < size - 1:
        for other in range(1, size):
            store.set(f"answer/{store.get(f'asks/{other}').decode()}", name)
        time.sleep(0.02)
    return dist.PrefixStore(name, store)  # type: ignore[attr-defined]


def on_rank_zero(work: Callable[[], Value]) -> Value:
    """Rank 0 does the work, and all get its result or its error."""
    if world_size() == 1:
        return work()
    outcome = [_attempt(work) if rank() == 0 else None]
    dist.broadcast_object_list(outcome, src=0)
    return _raised(outcome[0])


def all_gather(work: Callable[[], Value]) -> list[Value]:
    """Every rank's result, in their order. An error on one is an error on all."""
    if world_size() == 1:
        return [work()]
    outcomes: list[Any] = [None] * world_size()
    dist.all_gather_object(outcomes, _attempt(work))
    return list(map(_raised, outcomes))


def all_reduce_max(*values: float) -> list[float]:
    """The largest of each value over the ranks. Cheap enough for every step, and never waits for a GPU."""
    if world_size() == 1:
        return list(values)
    largest = torch.tensor(values, dtype=torch.float64)
    dist.all_reduce(largest, dist.ReduceOp.MAX)
    return largest.tolist()


def shard(length: int, index: int, shares: int) -> slice:
    """One of so many runs of nearly equal length."""
    return slice(length * index // shares, length * (index + 1) // shares)


def _attempt(work: Callable[[], Value]) -> Value | BoxpaintError:
    try:
        return work()
    except BoxpaintError as error:
        return BoxpaintError(str(error))


def _raised(outcome: Any) -> Any:
    if isinstance(outcome, BoxpaintError):
        raise outcome
    return outcome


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
