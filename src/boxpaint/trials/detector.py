"""The trial's detector: torchvision's FCOS, on the first two stages of an ImageNet ResNet-18."""

import copy
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models.detection import FCOS, fcos  # type: ignore[import-untyped]
from torchvision.models.detection.anchor_utils import AnchorGenerator  # type: ignore[import-untyped]

from boxpaint.evaluation.extractors import MOST_DETECTIONS
from boxpaint.evaluation.metrics.average_precision import Mark
from boxpaint.pretrained import load_timm
from boxpaint.runtime.devices import mixed_precision
from boxpaint.trials.windows import WINDOW, Example, Windows, as_tensor

_STRIDE, _HEAD_WIDTH, _BATCH = 8, 64, 8
_RATE, _WARM_UP = 2e-3, 30
_SEEDING = (
    threading.Lock()
)  # starting weights come from torch's one generator, and detectors train in threads


def load_resnet() -> nn.Module:
    return load_timm("timm/resnet18.a1_in1k", "Then run this again.", features_only=True, out_indices=[2])


class _Backbone(nn.Module):
    """The first stage, and all batch statistics, stay frozen."""

    out_channels = _HEAD_WIDTH

    def __init__(self, resnet: nn.Module) -> None:
        super().__init__()
        self.resnet = copy.deepcopy(resnet)
        self.resnet.get_submodule("layer2").requires_grad_(True)
        self.narrow = nn.Conv2d(128, _HEAD_WIDTH, 1)

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.narrow(self.resnet(images.contiguous(memory_format=torch.channels_last))[0])
        return features.float()  # anchors take this type, and bfloat16 cannot count pixels


def _head(class_count: int) -> Any:
    head = fcos.FCOSHead(_HEAD_WIDTH, 1, class_count)
    # Group norm, the default, would find other statistics in a whole picture than in a window.
    towers = {"num_convs": 2, "norm_layer": nn.BatchNorm2d}
    head.classification_head = fcos.FCOSClassificationHead(_HEAD_WIDTH, 1, class_count, **towers)
    head.regression_head = fcos.FCOSRegressionHead(_HEAD_WIDTH, 1, **towers)
    # A box's four distances pass through a ReLU. Started at 0, one of them can die in the first steps.
    nn.init.constant_(head.regression_head.bbox_reg.bias, 2)
    head.register_forward_hook(lambda _, __, outputs: {name: each.float() for name, each in outputs.items()})
    return head


class Detector:
    def __init__(self, resnet: nn.Module, classes: Sequence[str], seed: int, device: torch.device) -> None:
        self._classes, self._seed, self._device = classes, seed, device
        with _SEEDING, torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            self._network: Any = FCOS(
                _Backbone(resnet),
                len(classes),
                min_size=WINDOW,
                max_size=WINDOW,
                anchor_generator=AnchorGenerator(((_STRIDE,),), ((1.0,),)),
                head=_head(len(classes)),
                score_thresh=0.05,
                detections_per_img=MOST_DETECTIONS,
            )
        self._network.to(device, memory_format=torch.channels_last)

    def fit(self, sources: Sequence[Windows], steps: int, after_step: Callable[[], None]) -> None:
        """Each source fills an equal part of every batch."""
        network, device = self._network.train(), self._device
        network.backbone.eval()
        learning = [each for each in network.parameters() if each.requires_grad]
        optimiser = torch.optim.AdamW(learning, _RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / _WARM_UP, (1 + math.cos(math.pi * step / steps)) / 2)
        )
        random = np.random.default_rng(self._seed)
        for _ in range(steps):
            batch = [sources[place % len(sources)].draw(random) for place in range(_BATCH)]
            images = [image.to(device) for image, _ in batch]
            objects = [{name: each.to(device) for name, each in own.items()} for _, own in batch]
            with mixed_precision(device, "anywhere"):
                losses = network(images, objects)
            optimiser.zero_grad()
            torch.autograd.backward(list(losses.values()))
            optimiser.step()
            schedule.step()
            after_step()

    @torch.inference_mode()
    def detect(self, examples: Sequence[Example]) -> list[Mark]:
        network, marks = self._network.eval(), []
        for picture, example in enumerate(examples):
            height, width, _ = example.pixels.shape
            network.transform.min_size, network.transform.max_size = (min(height, width),), max(height, width)
            with mixed_precision(self._device, "anywhere"):
                [found] = network([as_tensor(example.pixels).to(self._device)])
            boxes = (found["boxes"].cpu().numpy() / ((width, height) * 2)).tolist()
            marks += [
                Mark(picture, self._classes[label], box, score)
                for box, label, score in zip(
                    boxes, found["labels"].tolist(), found["scores"].tolist(), strict=True
                )
            ]
        return marks
