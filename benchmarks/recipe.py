"""Train and score many variants of a preset: the experiments behind docs/recipe.md.

    python benchmarks/recipe.py TRIALS.jsonl OUT [--processes 1] [--together 1]

Each line of TRIALS is {"name", "data", "steps", "settings", ...}: see `Trial`. Scores are appended to
OUT/scores.jsonl, beside a strip of pictures for each. Budgets are in steps, so a CPU's recipe can be tried on
a GPU, where several small runs together take little longer than one.
"""

import argparse
import json
import multiprocessing
import time
import traceback
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import boxpaint
from boxpaint.data.batches import Batch, Batches
from boxpaint.data.dataset import with_validation
from boxpaint.data.pixels import load_pixels
from boxpaint.devices import choose_device
from boxpaint.metrics import study
from boxpaint.metrics.pictures import some_of
from boxpaint.nn.boxes import cover
from boxpaint.seeds import derive_seed
from boxpaint.training.clock import Clock
from boxpaint.training.request import resolve
from boxpaint.training.train import build_objective

study.load_network = cache(study.load_network)  # once a process, not once a score


@dataclass
class Trial:
    name: str
    data: str
    steps: int
    settings: dict = field(default_factory=dict)
    preset: str = "fast"
    made_for: str = "cpu"  # the device whose version of the preset is tried
    scored_at: list = field(default_factory=list)  # steps, beside the last
    split: str = "val"
    pictures: int = 256  # scored, at most


@cache
def dataset_at(path):
    return with_validation(boxpaint.read_dataset(path))


def training(trial, device, out):
    """Yields after each step, so that trials can take turns."""
    dataset = dataset_at(trial.data)
    split, asked = dataset.splits["train"], trial.settings | {"steps": trial.steps}
    config = resolve(trial.preset, asked, len(split), torch.device(trial.made_for), None)
    pixels = load_pixels(split, config.generator.size).array
    batches = Batches(split, pixels, config.batch_size, config.mirror, config.seed, device)
    first = torch.cat([batches[step].images for step in range(4)]) if config.colour_start else None
    objective, clock = build_objective(config, dataset.classes, device, None, first), Clock()
    started = time.monotonic()
    while clock.progress < 1:
        random = torch.Generator(device).manual_seed(derive_seed(config.seed, "step", clock.step))
        eased = config.curriculum.ease(*batches[clock.step], dataset.classes, clock.progress, random)
        losses = objective.step([Batch(*eased)], clock, random)
        clock = clock.tick(time.monotonic() - started, trial.steps, None)
        if clock.step in (*trial.scored_at, trial.steps):
            generator = objective.snapshot((batches[step].layouts for step in range(16)), random)
            model = boxpaint.Model(generator, dataset.classes, {})
            record = asdict(trial) | {"step": clock.step, "seconds": round(clock.seconds, 1)}
            record |= {name: round(loss.item(), 3) for name, loss in losses.items()}
            record |= scores(model, dataset, trial, out / f"{trial.name}-{clock.step}.png")
            with (out / "scores.jsonl").open("a") as file:
                file.write(json.dumps(record) + "\n")
        yield


def scores(model, dataset, trial, strip):
    split = trial.split
    result = boxpaint.evaluate(
        model,
        dataset,
        split=split,
        metrics=["kid", "fd-dinov2", "recall", "adherence"],
        layouts=trial.pictures,
        samples=max(round(trial.pictures / len(dataset.splits[split])), 1),
        sides={"dinov2": 112, "tv-inception": 160},
        device=model.device,
    )
    found = {name.partition("-")[0]: value for name, value in result.scores.items()}
    (classes,) = (each["classes"] for each in result.details.values() if "classes" in each)
    commonest = np.bincount(dataset.splits["train"].labels).argsort()[::-1][:10]
    common = [classes[dataset.classes[label]] for label in commonest if dataset.classes[label] in classes]
    found["common_adherence"] = sum(each["score"] for each in common) / sum(each["real"] for each in common)

    shown = some_of(dataset.splits[split], 128)
    layouts = [record.layout for record in shown]
    painted, real = np.stack(model.generate(layouts)), load_pixels(shown, model.size).array
    found["backgrounds"] = background_spread(painted, layouts) / background_spread(real, layouts)
    Image.fromarray(np.hstack(painted[:32])).save(strip)
    return {name: round(float(value), 4) for name, value in found.items()}


def background_spread(pictures, layouts):
    """How much the mean colour outside the boxes differs between pictures."""
    colours = []
    for picture, layout in zip(pictures, layouts, strict=True):
        boxes = torch.tensor([each.box for each in layout.objects]).view(1, -1, 4)
        if (outside := ~cover(boxes, *picture.shape[:2])[0].numpy()).any():
            colours.append(picture[outside].mean(0))
    return np.std(colours, 0).mean()


def work(trials, together, out):
    device = choose_device()
    waiting, running = list(trials), {}
    while waiting or running:
        while waiting and len(running) < together:
            stream = torch.cuda.Stream() if device.type == "cuda" else None
            running[training(waiting.pop(0), device, out)] = stream
        for steps, stream in list(running.items()):
            try:
                with torch.cuda.stream(stream):
                    next(steps)
            except StopIteration:
                del running[steps]
            except Exception:  # a trial that diverges must not end the others
                traceback.print_exc()
                del running[steps]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("trials", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--together", type=int, default=1, help="trials at a time in each process")
    arguments = parser.parse_args()
    trials = [Trial(**json.loads(line)) for line in arguments.trials.read_text().splitlines()]
    arguments.out.mkdir(parents=True, exist_ok=True)
    shares = [trials[index :: arguments.processes] for index in range(arguments.processes)]
    with multiprocessing.get_context("spawn").Pool(arguments.processes) as pool:
        pool.starmap(work, [(share, arguments.together, arguments.out) for share in shares])


if __name__ == "__main__":
    main()
