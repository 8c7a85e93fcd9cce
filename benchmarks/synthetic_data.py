"""Does synthetic data help a detector that has only 20 real pictures?

python benchmarks/synthetic_data.py BCCD WORK

Trains a generator on the 20 pictures, synthesizes a dataset from their layouts, and trains torchvision's FCOS
with and without it. The two arms differ only in what fills half of each batch. WORK keeps what is done.
"""

import contextlib
import io
import json
import math
import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import typer
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import nn
from torchvision import tv_tensors
from torchvision.models.detection import FCOS
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.fcos import FCOSHead
from torchvision.transforms import v2

import boxpaint
from boxpaint.data.pixels import load_pixels
from boxpaint.data.split import Split
from boxpaint.formats.writers import WRITERS
from boxpaint.pretrained import load_timm
from boxpaint.runtime.terminal import progress
from boxpaint.size import Size

REAL_PICTURES, SYNTHETIC_PICTURES = 20, 1000
SIZE = Size(64, 64)  # of every picture, real or not, so that sharpness does not tell them apart
DETECTOR_SIDE, STRIDE, HEAD_WIDTH, BATCH = 128, 8, 64, 8

# Both arms get the usual augmentation: synthetic data has to beat that, not unaugmented pictures.
AUGMENT = v2.Compose(
    [
        v2.RandomHorizontalFlip(),
        v2.RandomVerticalFlip(),
        v2.RandomAffine(0, translate=(0.1, 0.1), scale=(0.8, 1.25), interpolation=2, fill=0.75),
        v2.ColorJitter(0.2, 0.2, 0.2),
        v2.SanitizeBoundingBoxes(min_size=2),
    ]
)


def main(data: Path, work: Path, generator_steps: int = 1200, steps: int = 550, seeds: int = 3) -> None:
    dataset = boxpaint.read_dataset(data)
    train, test = dataset.splits["train"], dataset.splits["test"]
    real = train.where(np.random.default_rng(0).permutation(len(train)) < REAL_PICTURES)
    few = replace(
        dataset, splits={"train": real, "val": dataset.splits["val"]}
    )  # with a "val", training holds nothing out
    if not (work / "synthetic" / "annotations.json").exists():
        run = boxpaint.train(
            few,
            work / "generator",
            size=SIZE,
            steps=generator_steps,
            device="cpu",
        )
        boxpaint.synthesize(run, few, work / "synthetic", count=SYNTHETIC_PICTURES, device="cpu")
    synthetic = boxpaint.read_dataset(work / "synthetic").splits["train"]
    assert synthetic.classes == real.classes
    WRITERS["coco"].write(work / "test", test, test.classes, {})

    arms = {"real": [real, real], "real + synthetic": [real, synthetic]}
    scores = {arm: [] for arm in arms}
    for seed in range(seeds):
        for arm, halves in arms.items():
            file = work / f"{arm.replace(' ', '')}-{steps}-{seed}.json"
            if not file.exists():
                file.write_text(json.dumps(score(fit(halves, steps, seed), test, work / "test")))
            scores[arm].append(json.loads(file.read_text()))
    for arm, runs in scores.items():
        print(arm)
        for name in runs[0]:
            values = [100 * each[name] for each in runs]
            listed = ", ".join(f"{value:.1f}" for value in values)
            print(f"  {name:14}{statistics.mean(values):5.1f}  ({listed})")


class Pictures:
    """A split as torchvision's detectors take it."""

    def __init__(self, split: Split) -> None:
        self.split, self.pixels = split, load_pixels(split, SIZE).array

    def __getitem__(self, index: int) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        image = torch.tensor(self.pixels[index]).permute(2, 0, 1) / 255
        rows, canvas = self.split.shown(index), (DETECTOR_SIDE, DETECTOR_SIDE)
        corners = torch.tensor(self.split.boxes[rows] * DETECTOR_SIDE).float()
        target = {
            "boxes": tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=canvas),
            "labels": torch.tensor(self.split.labels[rows]),
        }
        return tv_tensors.Image(v2.functional.resize(image, canvas)), target


class Backbone(nn.Module):
    """Two stages of an ImageNet ResNet-18. The first, and all batch statistics, stay frozen."""

    out_channels = HEAD_WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.resnet = load_timm("timm/resnet18.a1_in1k", "", features_only=True, out_indices=[2])
        self.resnet.layer2.requires_grad_(True)
        self.narrow = nn.Conv2d(128, HEAD_WIDTH, 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.narrow(self.resnet.eval()(images.contiguous(memory_format=torch.channels_last))[0])


def fit(halves: list[Split], steps: int, seed: int) -> FCOS:
    torch.manual_seed(seed)
    sources, classes = list(map(Pictures, halves)), len(halves[0].classes)
    detector = FCOS(
        Backbone(),
        classes,
        min_size=DETECTOR_SIDE,
        max_size=DETECTOR_SIDE,
        anchor_generator=AnchorGenerator(((STRIDE,),), ((1.0,),)),
        head=FCOSHead(HEAD_WIDTH, 1, classes, num_convs=2),
        score_thresh=0.05,
    ).to(memory_format=torch.channels_last)
    # A box's four distances pass through a ReLU. Started at 0, one of them can die in the first few steps.
    nn.init.constant_(detector.head.regression_head.bbox_reg.bias, 2)
    optimiser = torch.optim.AdamW([each for each in detector.parameters() if each.requires_grad], 2e-3)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 30, (1 + math.cos(math.pi * step / steps)) / 2)
    )
    with progress("Detector", steps) as bar:
        for step in range(steps):
            batch = [
                AUGMENT(*source[index])
                for source in sources
                for index in torch.randint(len(source.split), [BATCH // 2]).tolist()
            ]
            loss = sum(detector(*map(list, zip(*batch, strict=True))).values())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            bar.update(step + 1, f"loss {loss.item():.2f}")
    return detector.eval()


@torch.inference_mode()
def score(detector: FCOS, test: Split, labels: Path) -> dict[str, float]:
    """COCO's average precision, against the boxes at the pictures' own size."""
    pictures, detections = Pictures(test), []
    for index, size in enumerate(test.sizes):
        [found] = detector([pictures[index][0]])
        boxes = found["boxes"].numpy() * np.tile(size, 2) / DETECTOR_SIDE
        boxes[:, 2:] -= boxes[:, :2]
        detections += [
            {"image_id": index + 1, "category_id": int(label) + 1, "bbox": box, "score": float(confidence)}
            for box, label, confidence in zip(boxes.tolist(), found["labels"], found["scores"], strict=True)
        ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(labels / "annotations.json")
        evaluation = COCOeval(truth, truth.loadRes(detections), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    by_class = evaluation.eval["precision"][:, :, :, 0, -1].mean((0, 1))  # all areas, 100 detections
    return {"AP": evaluation.stats[0], "AP50": evaluation.stats[1]} | {
        f"AP {name}": value for name, value in zip(test.classes, by_class, strict=True)
    }


if __name__ == "__main__":
    typer.run(main)
