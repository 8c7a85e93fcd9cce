"""Train and score the preset `diffusion`: the experiments behind docs/diffusion.md.

    python benchmarks/diffusion.py DATA OUT [STUDY ...]

DATA holds bccd/. A trial has one core, and its time is that core's, without start-up and
scoring. Models and scores stay in OUT, so a second start only does what is missing.
"""

import argparse
import json
import statistics
import time
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import boxpaint
from boxpaint.data.demo_scenes import write_demo_scenes
from boxpaint.drawing import as_tile, contact_sheet, draw_layout
from boxpaint.training.clock import Clock
from boxpaint.training.request import resolve
from boxpaint.training.trainer import Trainer, build_objective

CPU = torch.device("cpu")
PICTURES = 216  # about so many are scored
DEMO_SCENES = 400  # as many as `boxpaint demo` trains on
METRICS = ["kid", "fd-dinov2", "recall", "adherence"]


class Trial(NamedTuple):
    data: str
    preset: str = "diffusion"
    minutes: float | None = None
    steps: int | None = None
    curriculum: str = "none"
    sampler: tuple = ()  # steps and guidance, in place of the model's
    seed: int = 0

    @property
    def name(self):
        budget = f"{self.minutes} min" if self.minutes else f"{self.steps} steps"
        words = [self.data, self.preset, budget, self.curriculum.replace("none", "")]
        return " ".join(filter(None, words)) + (" {} x {}".format(*self.sampler) if self.sampler else "")


STUDIES = {
    "default": [Trial("bccd", minutes=10), Trial("scenes", minutes=14)],
    "objblur": [
        Trial("bccd", steps=800, curriculum=name, seed=seed)
        for name in ("none", "objblur")
        for seed in range(3)
    ],
    "fast": [Trial("bccd", preset, 3) for preset in ("diffusion", "fast")],
    "sampler": [Trial("bccd", minutes=10, sampler=each) for each in [(4, 1.5), (8, 1), (8, 3)]],
    "longer": [Trial("scenes", steps=16_000)],
}


@cache
def dataset_of(name, data, out):
    if name != "scenes":
        return boxpaint.read_dataset(data / name)
    if not (out / name).exists():
        write_demo_scenes(out / name, DEMO_SCENES + 2 * PICTURES)
    dataset = boxpaint.read_dataset(out / name)
    scenes, index = dataset.splits["train"], np.arange(DEMO_SCENES + 2 * PICTURES)
    part = np.digitize(index, [DEMO_SCENES, DEMO_SCENES + PICTURES])
    splits = {name: scenes.where(part == each) for each, name in enumerate(["train", "val", "test"])}
    return replace(dataset, splits=splits)


def trained(trial, dataset, out):
    """The trial's model and how long it trained."""
    file = out / f"{trial._replace(sampler=()).name} {trial.seed}.safetensors"
    spent = file.with_suffix(".spent")
    if not spent.exists():
        split = dataset.splits["train"]
        budget = {"steps": trial.steps} if trial.steps else {"minutes": trial.minutes}
        asked = budget | {"seed": trial.seed, "curriculum.name": trial.curriculum}
        config = resolve(trial.preset, asked, split, CPU, None)
        batches = config.generator.batches(split, config.batch_size, config.mirror, config.seed, CPU)
        trainer = Trainer(config, batches, build_objective(config, dataset.classes, CPU, None, batches))
        clock, started = Clock(), time.process_time()
        while clock.progress < 1:
            trainer.step(clock)
            clock = clock.tick(time.process_time() - started, config.steps, config.minutes)
        boxpaint.Model(trainer.snapshot(), dataset.classes, {}).save(file)
        spent.write_text(json.dumps({"steps": clock.step, "minutes": clock.seconds / 60}))
    return boxpaint.load(file, CPU).with_sampler(*trial.sampler), json.loads(spent.read_text())


def scores(trial, dataset, out):
    file = out / f"{trial.name} {trial.seed}.json"
    if not file.exists():
        model, spent = trained(trial, dataset, out)
        result = boxpaint.evaluate(
            model,
            dataset,
            split="test",  # the recipe was chosen on val
            metrics=METRICS,
            layouts=PICTURES,
            samples=max(round(PICTURES / len(dataset.splits["test"])), 1),
            sides={"dinov2": 112, "tv-inception": 160},
            device=CPU,
        )
        real = {f"real {name}": value for name, value in result.real.items() if value is not None}
        file.write_text(json.dumps(spent | result.scores | real))
    return json.loads(file.read_text())


def over_seeds(values):
    return f"{statistics.mean(values):.4g}" + (
        f" ± {statistics.stdev(values):.2g}" if len(values) > 1 else ""
    )


def sheet(data, out):
    """For each dataset, a row of validation layouts and two rows of pictures with different seeds."""
    tiles = []
    for trial in STUDIES["default"]:
        dataset = dataset_of(trial.data, data, out)
        model, _ = trained(trial, dataset, out)
        layouts = [dataset.splits["val"][index].layout for index in range(6)]
        tiles += [draw_layout(each, dataset.classes, model.size) for each in layouts]
        tiles += [as_tile(each) for seed in range(2) for each in model.generate(layouts, seed)]
    return contact_sheet([[tile] for tile in tiles], columns=6)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    for study in options.studies:
        for name, trials in groupby(STUDIES[study], lambda trial: trial.name):
            found = [
                scores(each, dataset_of(each.data, options.data, options.out), options.out) for each in trials
            ]
            print(
                name,
                *(f"  {key}: {over_seeds([each[key] for each in found])}" for key in found[0]),
                sep="\n",
                flush=True,
            )
        if study == "default":
            sheet(options.data, options.out).save(options.out / "diffusion.jpg", quality=88)


if __name__ == "__main__":
    main()
