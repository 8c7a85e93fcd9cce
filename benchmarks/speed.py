"""Generation and training with preset `lama`, beside the LAMA authors' networks.

    python benchmarks/speed.py [--peer PATH] [--size 128] [--objects 6]

PATH is a checkout of github.com/ZejianLi/LAMA. Both sides take turns on the same layouts, and medians are
printed. Run nothing else meanwhile.
"""

import argparse
import importlib
import statistics
import sys
import time
import types
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import RoIAlign

import boxpaint
from boxpaint.data.batches import Batch
from boxpaint.layout_batch import LayoutBatch
from boxpaint.models.generator import Generator
from boxpaint.size import parse_size
from boxpaint.training.clock import Clock
from boxpaint.training.presets import PRESETS
from boxpaint.training.train import build_objective

CLASSES = [f"class {index}" for index in range(184)]
CPU = torch.device("cpu")


class Scenes:
    """The same random layouts, in each side's own form."""

    def __init__(self, count, objects, side):
        random = np.random.default_rng(0)
        extent = random.uniform(0.15, 0.8, (count, objects, 2))
        start = random.random(extent.shape) * (1 - extent)
        corners, labels = (
            np.concatenate([start, start + extent], 2),
            random.integers(1, 184, (count, objects)),
        )
        self.layouts = [
            boxpaint.Layout(
                objects=[boxpaint.Object(label=CLASSES[c], box=b) for c, b in zip(*row, strict=True)]
            )
            for row in zip(labels, corners.tolist(), strict=True)
        ]
        self.batch = Batch(
            torch.rand(count, side, side, 3).permute(0, 3, 1, 2) * 2 - 1, LayoutBatch.pad(corners, labels)
        )
        self.xywh = torch.tensor(np.concatenate([start, extent], 2), dtype=torch.float32)
        self.labels = torch.tensor(labels)


class Ours:
    def __init__(self, preset, side):
        config = PRESETS[preset](parse_size(side), 1, CPU)
        self.model = boxpaint.Model(Generator(config.generator, len(CLASSES)), CLASSES, {})
        self.objective = build_objective(config, CLASSES, CPU)

    def generate(self, scenes):
        self.model.generate(scenes.layouts)

    def train(self, scenes):
        self.objective.step([scenes.batch], Clock(step=1000), torch.Generator())


class Peer:
    """The authors' networks on the CPU, with torchvision's RoIAlign for their compiled one."""

    def __init__(self, path, side):
        torch.Tensor.cuda = lambda tensor, *_, **__: tensor
        sys.modules["model.roi_layers"] = types.SimpleNamespace(ROIAlign=RoIAlign, ROIPool=None)
        sys.modules["utils"] = types.ModuleType("utils")  # its own __init__ needs plotting libraries
        sys.modules["utils"].__path__ = [str(path / "utils")]
        sys.path.insert(0, str(path))
        generators, critics = (
            importlib.import_module(f"model.{name}") for name in ("resnet_generator", "rcnn_discriminator")
        )
        self.generator = getattr(generators, f"ResnetGenerator{side}")(num_classes=len(CLASSES))
        self.critic = getattr(critics, f"CombineDiscriminator{side}")(num_classes=len(CLASSES))
        self.optimisers = {
            each: torch.optim.Adam(each.parameters(), 1e-4, (0.0, 0.999))
            for each in (self.generator, self.critic)
        }

    def paint(self, scenes):
        return self.generator(torch.randn(*scenes.labels.shape, 128), scenes.xywh, y=scenes.labels)

    @torch.no_grad()
    def generate(self, scenes):
        self.generator.eval()
        self.paint(scenes)

    def train(self, scenes):
        """The passes of one of their steps: real and fake for the discriminator, then fake again."""

        def score(images):
            verdict = self.critic(images, scenes.xywh.clone(), scenes.labels[..., None])
            return sum(each.mean() for each in verdict)

        self.generator.train()
        fake = self.paint(scenes)
        self.descend(self.critic, score(fake.detach()) - score(scenes.batch.images.contiguous()))
        self.descend(self.generator, -score(fake))

    def descend(self, network, loss):
        network.zero_grad()
        loss.backward()
        self.optimisers[network].step()


def median_seconds(calls, repeats):
    times = [[] for _ in calls]
    for _ in range(repeats + 1):
        for call, taken in zip(calls, times, strict=True):
            started = time.perf_counter()
            call()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken[1:]) for taken in times]  # the first turn warms up


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--size", type=int, choices=(64, 128, 256), default=128)
    parser.add_argument("--objects", type=int, default=6)
    parser.add_argument("--training-batch", type=int, default=4, help="0 leaves training out")
    arguments = parser.parse_args()
    sides = {preset: Ours(preset, arguments.size) for preset in ("fast", "lama")}
    if arguments.peer:
        sides["peer"] = Peer(arguments.peer, arguments.size)

    matrix = torch.randn(2048, 2048)
    (seconds,) = median_seconds([lambda: matrix @ matrix], 5)
    print(f"{torch.get_num_threads()} threads, matrix products at {2 * 2048**3 / seconds / 1e9:.0f} GFLOP/s")
    for task, count, repeats in (
        ("generate", 1, 9),
        ("generate", 8, 3),
        ("train", arguments.training_batch, 3),
    ):
        if count:
            scenes = Scenes(count, arguments.objects, arguments.size)
            calls = [partial(getattr(side, task), scenes) for side in sides.values()]
            each = dict(zip(sides, np.array(median_seconds(calls, repeats)) / count, strict=True))
            times = ", ".join(f"{name} {1000 * seconds:.1f}" for name, seconds in each.items())
            ratio = f"; peer / lama {each['peer'] / each['lama']:.2f}" if arguments.peer else ""
            print(f"{task}, batch {count}, ms a picture: {times}{ratio}", flush=True)


if __name__ == "__main__":
    main()
