"""Train and score variants of a preset: the experiments behind docs/fast.md.

    python benchmarks/recipe.py STUDY DATA OUT [--processes 2]

STUDY is a name in recipe_studies.py, and DATA the folder that holds its datasets. Each trial has one core,
and its time is that core's, without start-up and scoring. Scores go to OUT/scores.jsonl, beside the models.
"""

import argparse
import json
import multiprocessing
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from recipe_studies import STUDIES

import boxpaint
from boxpaint.data.holdout import with_validation
from boxpaint.data.pixels import load_pixels
from boxpaint.evaluation.pictures import some_of
from boxpaint.nn.boxes import cover
from boxpaint.training.clock import Clock
from boxpaint.training.request import resolve
from boxpaint.training.trainer import Trainer, build_objective

CPU = torch.device("cpu")
PICTURES = 256  # about so many are scored


def run(trial, data, out):
    torch.set_num_threads(1)
    dataset = with_validation(boxpaint.read_dataset(data / trial.data))
    split = dataset.splits["train"]
    budget = {"steps": trial.steps} if trial.steps else {"minutes": trial.minutes[-1]}
    config = resolve(trial.preset, trial.settings | budget | {"seed": trial.seed}, split, CPU, None)
    batches = config.generator.batches(split, config.batch_size, config.mirror, config.seed, CPU)
    trainer, clock = (
        Trainer(config, batches, build_objective(config, dataset.classes, CPU, None, batches)),
        Clock(),
    )
    while clock.progress < 1:
        before, started = clock.seconds, time.process_time()
        trainer.step(clock)
        clock = clock.tick(before + time.process_time() - started, config.steps, config.minutes)
        if clock.progress >= 1 or any(before < 60 * each <= clock.seconds for each in trial.minutes):
            model = boxpaint.Model(trainer.snapshot(), dataset.classes, {})
            model.save(out / f"{trial.data}-{trial.name}-{trial.seed}-{clock.step}.safetensors")
            record = asdict(trial) | {"step": clock.step, "seconds": round(clock.seconds, 1)}
            record |= scores(model, dataset) | trainer.health(model)._asdict()
            with (out / "scores.jsonl").open("a") as file:
                file.write(json.dumps(record) + "\n")


def scores(model, dataset):
    result = boxpaint.evaluate(
        model,
        dataset,
        split="val",
        metrics=["kid", "fd-dinov2", "recall", "adherence"],
        layouts=PICTURES,
        samples=max(round(PICTURES / len(dataset.splits["val"])), 1),
        sides={"dinov2": 112, "tv-inception": 160},
        device=model.device,
    )
    found = {name.partition("-")[0]: value for name, value in result.scores.items()}

    shown = some_of(dataset.splits["val"], 128)
    layouts = [record.layout for record in shown]
    painted, real = np.stack(model.generate(layouts)), load_pixels(shown, model.size).array
    found["backgrounds"] = background_spread(painted, layouts) / background_spread(real, layouts)
    return {name: round(float(value), 4) for name, value in found.items()}


def background_spread(pictures, layouts):
    """How much the mean colour outside the boxes differs between pictures."""
    colours = []
    for picture, layout in zip(pictures, layouts, strict=True):
        boxes = torch.tensor([each.box for each in layout.objects]).view(1, -1, 4)
        if (outside := ~cover(boxes, *picture.shape[:2])[0].numpy()).any():
            colours.append(picture[outside].mean(0))
    return np.std(colours, 0).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
        pool.starmap(run, [(trial, options.data, options.out) for trial in STUDIES[options.study]], 1)


if __name__ == "__main__":
    main()
