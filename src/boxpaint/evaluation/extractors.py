"""The networks that judge pictures. Other weights or another input size give a network another name."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from boxpaint import pretrained
from boxpaint.nn.packing import pack_frozen
from boxpaint.runtime.allocator import keep_some_freed_memory
from boxpaint.runtime.devices import upload

MOST_DETECTIONS = 100  # in one picture, as COCO scores them
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Parts(NamedTuple):
    module: Any
    run: Callable[..., Tensor]  # (side, uint8 pictures [B, 3, H, W]) -> [B, D]; LPIPS takes two batches
    classify: Callable[[Tensor], Tensor] | None = None  # features -> logits


@dataclass(frozen=True)
class Kind:
    source: str  # a name on the hub, or the address of its authors' file
    digest: str  # how the SHA-256 of those weights begins
    side: int  # of its input
    least_side: int | None  # None if the side cannot be changed
    load: Callable[[Any, str], Parts]
    name: str = ""  # with those weights, if not the kind's


@dataclass(frozen=True)
class Network:
    kind: str
    source: str
    digest: str
    side: int
    usual_side: int
    parts: Parts
    device: torch.device

    @property
    def name(self) -> str:
        usual = KINDS[self.kind]
        has_usual_weights = self.digest.startswith(usual.digest)
        name = (usual.name or self.kind) if has_usual_weights else f"{self.kind}-{self.digest[:8]}"
        return name + (f"-{self.side}px" if self.side != self.usual_side else "")

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "source": self.source, "sha256": self.digest, "side": self.side or None}

    @torch.inference_mode()
    def __call__(self, *batches: Sequence[Image.Image]) -> Tensor:
        """Features [B, D] on the host. Always float32: a score must not depend on the device."""
        pixels = (upload(torch.from_numpy(np.array(each)), self.device) for each in batches)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return self.parts.run(self.side, *(each.permute(0, 3, 1, 2) for each in pixels)).cpu()


def load_network(
    kind: str, device: torch.device, source: str | None = None, side: int | None = None, hint: str = ""
) -> Network:
    """`source` is a folder, or another name on the hub, to use in place of the kind's own."""
    keep_some_freed_memory()
    usual = KINDS[kind]
    hint = hint or f"Name a folder with --network {kind}=FOLDER."
    with torch.random.fork_rng(devices=[]):  # building a network draws its first weights
        if usual.source.startswith("https:"):
            weights = pretrained.find_checkpoint(usual.source, source, hint)
            parts = usual.load(weights, hint)
        else:
            parts = usual.load(source or usual.source, hint)
            weights = pretrained.find_folder(source or usual.source, hint) / pretrained.WEIGHTS_NAME
    parts.module.to(device, memory_format=torch.channels_last)
    pack_frozen(parts.module)
    with weights.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return Network(kind, source or usual.source, digest, side or usual.side, usual.side, parts, device)


def _normalised(
    pixels: Tensor, side: int, mean: Sequence[float], std: Sequence[float], mode: str = "bilinear"
) -> Tensor:
    x = F.interpolate(pixels / 255, (side, side), mode=mode, antialias=True).clamp(0, 1)
    x = (x - x.new_tensor(mean).view(3, 1, 1)) / x.new_tensor(std).view(3, 1, 1)
    return x.contiguous(memory_format=torch.channels_last)


def _timm(source: str, hint: str) -> Parts:
    network: Any = pretrained.load_timm(source, hint)
    _fold_batch_norms(network)
    mean, std = network.pretrained_cfg["mean"], network.pretrained_cfg["std"]

    def run(side: int, pixels: Tensor) -> Tensor:
        maps = network.forward_features(_normalised(pixels, side, mean, std))
        return network.forward_head(maps, pre_logits=True)

    return Parts(network, run, network.get_classifier())


def _fold_batch_norms(network: nn.Module) -> None:
    """Into their convolutions, in the timm blocks that Inception is made of."""
    from timm.layers.conv_bn_act import ConvNormAct
    from timm.layers.norm_act import BatchNormAct2d

    blocks: list[Any] = [each for each in network.modules() if isinstance(each, ConvNormAct)]
    for block in blocks:
        if type(block.bn) is BatchNormAct2d:
            block.conv, block.bn = fuse_conv_bn_eval(block.conv, block.bn), block.bn.act


def _dinov2(source: str, hint: str) -> Parts:
    network = pretrained.load_backbone(source, hint)

    def run(side: int, pixels: Tensor) -> Tensor:
        return network(_normalised(pixels, side, *_IMAGENET, "bicubic")).pooler_output.flatten(1)

    return Parts(network, run)


def _detector(source: str, hint: str) -> Parts:
    network, processor = pretrained.load_detector(source, hint)

    def run(side: int, pixels: Tensor) -> Tensor:
        """A picture's features are its detections, each x0, y0, x1, y1, confidence, class; padded with -1."""
        inputs = processor(list(pixels.cpu()), size={"height": side, "width": side}, return_tensors="pt")
        outputs = network(**inputs.to(pixels.device))
        rows = torch.full((len(pixels), MOST_DETECTIONS, 6), -1.0)
        found = processor.post_process_object_detection(
            outputs, threshold=0, target_sizes=[(1, 1)] * len(rows)
        )
        for own, each in zip(rows, found, strict=True):
            best = each["scores"].argsort(descending=True)[:MOST_DETECTIONS]
            own[: len(best)] = torch.column_stack([each["boxes"], each["scores"], each["labels"]])[best]
        return rows.flatten(1)

    return Parts(network, run)


def _fid_inception(file: Path, hint: str) -> Parts:
    network: Any = pretrained.load_fid_inception(file, hint)
    # The original Inception Score leaves out the last layer's bias.
    return Parts(network, lambda _, pixels: network(pixels)[0], lambda x: x @ network.fc.weight.T)


def _resnext(file: Path, hint: str) -> Parts:
    network = pretrained.load_resnext(file, hint)
    return Parts(network, lambda side, pixels: network(_normalised(pixels, side, *_IMAGENET)))


def _lpips(file: Path, hint: str) -> Parts:
    network = pretrained.load_lpips(file, hint)
    return Parts(network, lambda _, one, other: network(one / 127.5 - 1, other / 127.5 - 1).flatten(1))


_FIDELITY = "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0"
_TORCHVISION = "https://download.pytorch.org/models"

KINDS = {
    "tv-inception": Kind("timm/inception_v3.tv_in1k", "9c452c63", 299, 75, _timm),
    "dinov2": Kind("facebook/dinov2-small", "ae1e99fc", 224, 28, _dinov2),
    "resnet18": Kind("timm/resnet18.a1_in1k", "80c49dee", 224, 32, _timm),
    "detector": Kind("facebook/detr-resnet-50", "830f5e2e", 512, 32, _detector, "detr-resnet-50"),
    "fid-inception": Kind(
        f"{_FIDELITY}/weights-inception-2015-12-05-6726825d.pth", "6726825d", 299, None, _fid_inception
    ),
    "resnext101": Kind(f"{_TORCHVISION}/resnext101_32x8d-8ba56ff5.pth", "8ba56ff5", 224, 32, _resnext),
    "lpips-alexnet": Kind(f"{_TORCHVISION}/alexnet-owt-7be5be79.pth", "7be5be79", 0, None, _lpips),
}
