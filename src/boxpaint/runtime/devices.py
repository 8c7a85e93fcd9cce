"""Choosing where networks run, and at what precision."""

import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, Literal

import torch
from torch import Tensor

from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.runtime.terminal import say

DeviceLike = str | torch.device | None
Bfloat16 = Literal["never", "gpu", "anywhere"]
PRECISIONS = "float32", "bfloat16"  # of painting

_INSTALL = "To use the GPU, install a build for it from https://pytorch.org/get-started/locally/"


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
    """The device named, or else the machine's accelerator if PyTorch can use it, or else the CPU."""
    if name is None:
        return _default_device()
    try:
        device = torch.device(name)
        if device.type == "cuda" and (cause := _unsupported_card(device)):
            raise BoxpaintError(f"{cause} Use --device cpu. {_INSTALL}")
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on torch's build
        cause = str(error).splitlines()[0]
        raise BoxpaintError(f"device {str(name)!r} cannot be used ({cause}). Try --device cpu.") from error


@cache  # so that a reason for the CPU is given once
def _default_device() -> torch.device:
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    cause = None
    if device.type == "cuda":
        cause = _unsupported_card(device)
    elif device.type == "cpu" and torch.version.cuda is None and shutil.which("nvidia-smi"):
        cause = (
            "This computer has NVIDIA's driver, but this PyTorch was built without CUDA."  # pip's, on Windows
        )
    if cause is None:
        return device
    say(f"{cause} Using the CPU. {_INSTALL}")
    return torch.device("cpu")


def _unsupported_card(device: torch.device) -> str | None:
    """PyTorch calls a card available even if it is older than all that its kernels were built for."""
    built_for = [
        int(found[1]) for each in torch.cuda.get_arch_list() if (found := re.search(r"_(\d+)", each))
    ]
    major, minor = torch.cuda.get_device_capability(device)
    if 10 * major + minor >= min(built_for, default=0):
        return None
    return f"This PyTorch has no kernels for the {torch.cuda.get_device_name(device)} (sm_{major}{minor})."


def compiles_each_shape(device: torch.device) -> bool:
    """MPS builds and keeps a graph for every shape that it meets, so layouts should come in few."""
    return device.type not in ("cpu", "cuda")


def full_float32(device: torch.device) -> AbstractContextManager[Any]:
    """By default, cuDNN rounds the inputs of float32 convolutions to TF32's 10 bits."""
    if device.type == "cpu":
        return nullcontext()
    cudnn = torch.backends.cudnn
    return cudnn.flags(cudnn.enabled, cudnn.benchmark, deterministic=cudnn.deterministic, allow_tf32=False)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def choose_precision(name: str, device: torch.device) -> str:
    """The precision named, or else float32 if the device lacks it."""
    if name not in PRECISIONS:
        raise BoxpaintError(unknown_name("precision", str(name), PRECISIONS))
    if name == "bfloat16" and not has_bfloat16(device):
        say(f"The device {device} has no bfloat16 in hardware. Painting in float32, which is faster on it.")
        return "float32"
    return name


def mixed_precision(device: torch.device, where: Bfloat16) -> torch.autocast:
    wanted = where == "anywhere" or (where == "gpu" and device.type != "cpu")
    enabled = wanted and has_bfloat16(device)
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Move a tensor from the host without waiting for a GPU's queued work."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
