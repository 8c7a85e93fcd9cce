"""LAMA against no adaption, softmax fusion and LostGAN-V1, at a scale that a CPU allows.

    python benchmarks/mask_adaption.py DATA OUT

Every variant is preset `fast` with one part changed. The script may be stopped and given again.
"""

import argparse
import json
from pathlib import Path

from recipe_report import over_seeds
from recipe_studies import PLAIN

import boxpaint

VARIANTS = {
    "lama": {},
    "none": {"generator.adaption": "none"},
    "softmax-fusion": {"generator.adaption": "softmax-fusion"},
    "lostgan-v1": {"generator.family": "lostgan-v1", "generator.adaption": "none"},
}
RECIPE = PLAIN | {"colour_start": False}  # what the tables were measured with
SEEDS = 0, 1, 2
TAINTS = 0.1, 0.3, 0.6, 0.9
METRICS = "kid", "fd-dinov2", "adherence", "mask-entropy"
SMALL_INPUTS = {"tv-inception": 160, "dinov2": 112}


def train_all(dataset, out, steps):
    return {
        (name, seed): boxpaint.train(
            dataset,
            out / f"{name}-{seed}",
            size=64,
            steps=steps,
            seed=seed,
            settings=RECIPE | settings,
            device="cpu",
        )
        for seed in SEEDS
        for name, settings in VARIANTS.items()
    }


def score(run, dataset, taint=0):
    """Scores by name, kept in the run's folder so that they are measured once."""
    file = run.folder / f"scores-taint-{taint}.json"
    if not file.exists():
        metrics = ["kid"] if taint else METRICS
        result = boxpaint.evaluate(
            run,
            dataset,
            metrics=metrics,
            samples=2,
            sides=SMALL_INPUTS,
            latents=boxpaint.Latents(taint=taint),
        )
        file.write_text(json.dumps(result.as_json()))
    return json.loads(file.read_text())


def row(title, cells):
    print("|", " | ".join([title, *cells]), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=550)
    arguments = parser.parse_args()
    dataset = boxpaint.read_dataset(arguments.data)
    runs = train_all(dataset, arguments.out, arguments.steps)

    def column(variant, name, taint=0):
        return over_seeds([score(runs[variant, seed], dataset, taint)["scores"][name] for seed in SEEDS])

    real = score(runs["lama", 0], dataset)["real"]
    row("Variant", real)
    for variant in VARIANTS:
        row(variant, [column(variant, name) for name in real])
    row("Real pictures", ["" if value is None else f"{value:.4g}" for value in real.values()])

    kid = next(name for name in real if name.startswith("kid"))
    row(f"{kid} at taint", map(str, (0, *TAINTS)))
    for variant in "lama", "none":
        row(variant, [column(variant, kid, taint) for taint in (0, *TAINTS)])


if __name__ == "__main__":
    main()
