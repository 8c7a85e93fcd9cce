"""A stand-in accelerator, `pretend`. It holds CPU values, and refuses what CUDA or MPS would refuse.

Registering it lasts for the whole process, so test_accelerators.py runs this file as a script: FOLDER DATA
"""

import json
import operator
import sys
from contextlib import suppress
from pathlib import Path
from typing import ClassVar
from unittest.mock import patch

import tiny
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

import boxpaint
from boxpaint.training import collapse, loop, trainer

aten = torch.ops.aten
MIXING = aten.copy_, aten.index, aten.index_put_, aten.index_put, aten._index_put_impl_


class Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


_setup_privateuseone_for_python_backend("pretend", Backend())
DEVICE = torch.device("pretend", 0)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("the pretend device has no float64")
        with torch.inference_mode(False):
            made = cls._make_wrapper_subclass(
                cls, values.shape, values.stride(), dtype=values.dtype, device=DEVICE
            )
        made.values_ = values
        return made

    def __reduce_ex__(self, protocol):
        return self.values_.__reduce_ex__(protocol)

    def new_tensor(self, values):
        return OnDevice(self.values_.new_tensor(values))

    def tolist(self):
        return self.values_.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return Pretending.__torch_dispatch__(None, operation, types, arguments, options)


class Pretending(TorchDispatchMode):
    fault = None  # an operation, and what to do to its result on the device
    convolutions_with_tf32 = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options = dict(options or {})
        tensors = [each for each in tree_leaves((arguments, options)) if isinstance(each, torch.Tensor)]
        held = {id(each.values_): each for each in tensors if isinstance(each, OnDevice)}
        target = options.get("device") or (DEVICE if held else None)
        is_on_device = target is not None and target.type == "pretend"
        if not held and not is_on_device:
            return operation(*arguments, **options)
        packet = operation.overloadpacket
        if held and packet not in MIXING and any(each.ndim and each.is_cpu for each in tensors):
            raise RuntimeError(f"{operation} got tensors on two devices")
        if (random := options.get("generator")) and Random.made[random._cdata].device.type != "pretend":
            raise RuntimeError(f"{operation} got a generator on another device")
        is_pooling = packet in (aten._adaptive_avg_pool2d, aten.adaptive_avg_pool2d, aten.adaptive_avg_pool1d)
        if is_pooling and any(map(operator.mod, arguments[0].shape[::-1], arguments[1][::-1])):
            raise RuntimeError("adaptive pooling needs sizes that divide")
        Pretending.convolutions_with_tf32 += "conv" in str(packet) and torch.backends.cudnn.allow_tf32
        if "device" in options:
            options["device"] = torch.device("cpu")
        arguments, options = tree_map_only(OnDevice, lambda each: each.values_, (arguments, options))
        result = operation(*arguments, **options)
        if Pretending.fault and packet is Pretending.fault[0]:
            result = Pretending.fault[1](result)
        if packet is aten.copy_:
            return held.get(id(result), result)
        if not is_on_device:
            return result
        is_in_place = operation._schema.is_mutable
        return tree_map_only(
            torch.Tensor,
            lambda each: held[id(each)] if is_in_place and id(each) in held else OnDevice(each),
            result,
        )


class Random(torch.Generator):
    made: ClassVar = {}  # by address, since the dispatcher hands back a plain torch.Generator

    def __new__(cls, device="cpu"):
        made = super().__new__(cls)
        cls.made[made._cdata] = made
        made.named = torch.device(device)
        return made

    def __init__(self, device="cpu"):
        pass

    device = property(lambda self: self.named)


def through_the_host(make):
    """torch builds these below the dispatcher."""
    return lambda *arguments, device=None, **options: make(*arguments, **options).to(device)


def refusal(folder, data, fault):
    Pretending.fault = fault
    try:
        boxpaint.train(data, folder / "refused", steps=1, **tiny.TRAINING | {"device": "pretend"})
    except boxpaint.BoxpaintError as error:
        return str(error)
    finally:
        Pretending.fault = None


def crash(result):
    raise RuntimeError("no kernel image is available")


def main(folder, data):
    on_device = {"device": "pretend"}
    projected = tiny.training(discriminator={"width": 4}, objective__variety_weight=1)
    perceptual = tiny.training(objective__perceptual_network="timm/resnet18.a1_in1k") | {"accumulate": 2}
    patches = tiny.training(generator=tiny.PATCH, discriminator={"width": 4, "maps": 2})
    for preset, options in ("fast", projected), ("lostgan-v2", perceptual), ("patch", patches):
        options |= on_device | {"preset": preset, "size": 34, "steps": 2}
        with (
            patch.object(loop.Loop, "publish", side_effect=KeyboardInterrupt),
            patch.object(loop, "SAVE_SECONDS", (0, 0)),
            suppress(KeyboardInterrupt),
        ):
            boxpaint.train(data, folder / preset, **options)
        with patch("boxpaint.training.train.require_agreement_with_cpu"):  # it has just passed
            assert [each["step"] for each in boxpaint.train(data, folder / preset, **options).log()] == [1, 2]
    full_size, layout = (
        boxpaint.load(folder / "patch", "pretend"),
        boxpaint.load(folder / "patch", "cpu").examples[0],
    )
    (picture,) = full_size.paint([layout], masks=True)
    full_size.inpaint(picture.image, layout, erase=[(0.1, 0.1, 0.3, 0.3)])
    model, on_cpu = boxpaint.load(folder / "fast", "pretend"), boxpaint.load(folder / "fast", "cpu")
    Pretending.convolutions_with_tf32 = 0
    pictures = [picture.image for picture in model.paint(model.examples[:3], masks=True)]
    report = {
        "device": str(model.device),
        "tf32": Pretending.convolutions_with_tf32,
        "difference": max(
            abs(one - other)
            for pair in zip(pictures, on_cpu.generate(model.examples[:3]), strict=True)
            for one, other in zip(*(each.tobytes() for each in pair), strict=True)
        ),
        "scores": boxpaint.evaluate(
            model,
            data,
            metrics=["fd-dinov2", "adherence"],
            layouts=4,
            split="train",
            sides={"dinov2": 28},
            **on_device,
        ).scores,
        "wrong gradient": refusal(
            folder, data, (aten.convolution_backward, lambda each: (each[0], each[1].flip(2), each[2]))
        ),
        "crash": refusal(folder, data, (aten.convolution, crash)),
    }
    (folder / "report.json").write_text(json.dumps(report))


if __name__ == "__main__":
    torch.Generator, torch.tensor = Random, through_the_host(torch.tensor)
    trainer._STATISTICS_BATCHES = collapse._PICTURES = 1  # every operation here goes through Python
    with Pretending():
        main(Path(sys.argv[1]), sys.argv[2])
