"""Choosing where networks run, and at what precision."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch
from torch import Tensor

from boxpaint.errors import BoxpaintError

DeviceLike = str | torch.device | None
Bfloat16 = Literal["never", "gpu", "anywhere"]


@contextmanager
def out_of_memory_advice(advice: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        # On the CPU and on MPS, only the message tells.
        if isinstance(error, MemoryError) or re.search(
            "out of memory|can't allocate memory|not enough memory", str(error)
        ):
            raise BoxpaintError(f"out of memory. {advice}") from error
        raise


def choose_device(name: DeviceLike = None) -> torch.device:
    """The device named, or else the machine's accelerator, or else the CPU."""
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on torch's build
        cause = str(error).splitlines()[0]
        raise BoxpaintError(f"device {str(name)!r} cannot be used ({cause}). Try --device cpu.") from error


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def mixed_precision(device: torch.device, where: Bfloat16) -> torch.autocast:
    wanted = where == "anywhere" or (where == "gpu" and device.type != "cpu")
    enabled = wanted and has_bfloat16(device)
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Move a tensor from the host without waiting for a GPU's queued work."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
