"""Generation and training with presets `lama` and `fast`, beside the LAMA authors' networks.

    python benchmarks/speed.py [--peer PATH] [--size 128] [--objects 6] [--device NAME] [TASK:BATCH ...]

PATH is a checkout of github.com/ZejianLi/LAMA. Each side has a process of its own, so that their memory can
be told apart. They take turns on the same layouts, and medians are printed. Run nothing else meanwhile.
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from peer import Peer

import boxpaint
from boxpaint.data.batches import Batch
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.registry import PRESETS
from boxpaint.runtime.devices import choose_device
from boxpaint.size import parse_size
from boxpaint.training.clock import Clock
from boxpaint.training.trainer import build_objective

CLASSES = [f"class {index}" for index in range(184)]
TASKS = {
    "cpu": ["generate:1", "generate:8", "train:4", "blur:4"],
    "accelerator": ["generate:1", "generate:512", "train:20", "train:64", "blur:64"],
}


class Scenes:
    """The same random layouts, in each side's own form."""

    def __init__(self, count, objects, side, device="cpu"):
        random = np.random.default_rng(0)
        extent = random.uniform(0.15, 0.8, (count, objects, 2))
        start = random.random(extent.shape) * (1 - extent)
        corners = np.concatenate([start, start + extent], 2)
        labels = random.integers(1, len(CLASSES), (count, objects))
        self.layouts = [
            boxpaint.Layout(
                objects=[boxpaint.Object(label=CLASSES[c], box=b) for c, b in zip(*row, strict=True)]
            )
            for row in zip(labels, corners.tolist(), strict=True)
        ]
        images = torch.rand(count, side, side, 3, device=device).permute(0, 3, 1, 2) * 2 - 1
        self.batch = Batch(images, LayoutBatch.pad(corners, labels).to(torch.device(device)))
        self.xywh = torch.tensor(np.concatenate([start, extent], 2), dtype=torch.float32, device=device)
        self.labels = torch.tensor(labels, device=device)


class Ours:
    def __init__(self, preset, options, device):
        config = PRESETS[preset](parse_size(options.size), [None], device)
        self.config = config.changed({"objective.bfloat16": "never"} if options.float32 else {})
        self.model = boxpaint.Model(config.generator.build(len(CLASSES)).to(device), CLASSES, {})
        self.random, self.compiles = torch.Generator(device), options.compile
        self.mixed = boxpaint.Model(self.model.generator, CLASSES, {}, precision="bfloat16")
        for model in (self.model, self.mixed) if options.compile else ():
            model.compile()

    @cached_property
    def objective(self):
        """Made late, since it changes how the process allocates, and generating has no such help."""
        objective = build_objective(self.config, CLASSES, self.model.device)
        if self.compiles:
            objective.compile(mode="reduce-overhead" if self.model.device.type == "cuda" else None)
        return objective

    def generate(self, scenes):
        self.model.generate(scenes.layouts)

    def generate_in_bfloat16(self, scenes):
        self.mixed.generate(scenes.layouts)

    def train(self, scenes):
        self.objective.step([scenes.batch], Clock(step=1000), self.random)

    def blur(self, scenes):
        boxpaint.ObjBlur().ease(*scenes.batch[:2], CLASSES, 0.5, self.random)


def start(name, options):
    """Sets a side's process up."""
    global side, device, scenes_of
    device = choose_device(options.device)
    if name == "peer":
        side = Peer(options.peer, options.size, len(CLASSES), device)
    else:
        side = Ours(name, options, device)
    scenes_of = cache(lambda count: Scenes(count, options.objects, options.size, device))


def seconds_of(call, repeats, device):
    started = time.perf_counter()
    for _ in range(repeats):
        call()
    torch.zeros((), device=device).item()  # waits for the device
    return (time.perf_counter() - started) / repeats


def turn(task, count, repeats):
    scenes = scenes_of(count)
    return seconds_of(lambda: getattr(side, task)(scenes), repeats, device)


def peak_gigabytes():
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def describe(device):
    is_cuda = device.type == "cuda"
    side, dtype = (8192, torch.bfloat16) if is_cuda else (2048, torch.float32)
    matrix = torch.randn(side, side, dtype=dtype, device=device)
    seconds = min(seconds_of(lambda: matrix @ matrix, 1, device) for _ in range(5))
    name = torch.cuda.get_device_name() if is_cuda else f"{device}, {torch.get_num_threads()} threads"
    return (
        f"{name}, torch {torch.__version__}: {dtype} products at {2 * side**3 / seconds / 1e9:,.0f} GFLOP/s"
    )


def compare(sides, task, count, device):
    runs = {name: (each, task) for name, each in sides.items() if (name, task) != ("peer", "blur")}
    if task == "generate":
        ours = [name for name in sides if name != "peer"]
        runs |= {f"{name} in bfloat16": (sides[name], "generate_in_bfloat16") for name in ours}
    for warming in [each.submit(turn, method, count, 2) for each, method in runs.values()]:
        warming.result()
    # A short turn would mostly time the waking of a process, and the refilling of caches.
    is_short = count == 1 if device.type == "cpu" else count <= 256
    turns, repeats = 9 if count == 1 else 5, 4 if is_short else 1
    taken = {name: [] for name in runs}
    for _ in range(turns):
        for name, (each, method) in runs.items():
            taken[name].append(each.submit(turn, method, count, repeats).result())
    each = {name: statistics.median(times) / count for name, times in taken.items()}
    line = f"{task}, batch {count}, ms a picture: "
    line += ", ".join(f"{name} {1000 * seconds:.4g}" for name, seconds in each.items())
    for name in "lama", "lama in bfloat16":
        if {"peer", name} <= each.keys():
            line += f"; peer / {name} {each['peer'] / each[name]:.2f}"
    if task == "train":
        peaks = (f"{name} {side.submit(peak_gigabytes).result():.2f}" for name, side in sides.items())
        line += f"; peak GB: {', '.join(peaks)}"
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK:BATCH", help="generate, train or blur")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--presets", default="fast,lama")
    parser.add_argument("--size", type=int, choices=(64, 128, 256), default=128)
    parser.add_argument("--objects", type=int, default=6)
    parser.add_argument("--device")
    parser.add_argument("--compile", action="store_true", help="torch.compile and CUDA graphs")
    parser.add_argument("--float32", action="store_true", help="train without bfloat16")
    options = parser.parse_args()
    device = choose_device(options.device)
    print(describe(device))
    sides = {
        name: ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start, (name, options))
        for name in options.presets.split(",") + ["peer"] * bool(options.peer)
    }
    for each in options.tasks or TASKS.get(device.type, TASKS["accelerator"]):
        task, _, count = each.partition(":")
        print(compare(sides, task, int(count), device), flush=True)


if __name__ == "__main__":
    main()
