"""Does synthetic data help a detector, and by more than copy-paste?

python benchmarks/synthetic_data.py DATA WORK [--pictures 0]

Keeps some of DATA's training pictures (all, for 0), trains a generator on those alone unless --model gives
one, synthesizes with the defaults, and runs `boxpaint trial`. WORK keeps the generator and the pictures.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import boxpaint


def main(
    data: Path,
    work: Path,
    pictures: int = 20,
    generator_steps: int = 1500,
    model: Path | None = None,
    count: int = 400,
    method: str | None = None,
    split: str = "test",
    seeds: int = 3,
) -> None:
    dataset = with_few_pictures(data, pictures)
    generator = model or boxpaint.train(dataset, work / "generator", preset="patch", steps=generator_steps)
    synthetic = work / (method or "synthetic")
    boxpaint.synthesize(generator, dataset, synthetic, count=count, method=method)
    trial = boxpaint.trial(dataset, synthetic, split=split, seeds=seeds)
    (work / f"{synthetic.name}-{split}.json").write_text(json.dumps(trial.as_json(), indent=2))
    print(trial)


def with_few_pictures(data: Path, pictures: int) -> boxpaint.Dataset:
    dataset = boxpaint.read_dataset(data)
    train = dataset.splits["train"]
    kept = train.where(np.random.default_rng(0).permutation(len(train)) < (pictures or len(train)))
    return replace(dataset, splits=dataset.splits | {"train": kept})


if __name__ == "__main__":
    typer.run(main)
