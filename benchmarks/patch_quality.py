"""Train preset patch on a dataset, and score its objects against real validation crops.

python benchmarks/patch_quality.py DATA RUN [--minutes M | --steps N] [--seed S] [--set KEY=VALUE ...]

A RUN that holds a model is only scored. "Recognised" is the mean class accuracy of a ridge probe fitted on
1,200 real training crops. "Distance" is the unbiased cubic-kernel MMD to those crops, on standardised
features. Both use DINOv2-small on at most 400 validation crops at 84 px, cut at the model's size.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

import boxpaint
from boxpaint.cli.run_options import parse_changes
from boxpaint.data.holdout import held_out_by, with_validation
from boxpaint.evaluation.extractors import load_network
from boxpaint.evaluation.features import extract, features_of
from boxpaint.evaluation.metrics.distances import kernel_distance
from boxpaint.evaluation.pictures import Pictures, crops

SIDE, FITTED, JUDGED, RIDGE = 84, 1200, 400, 100


def scores(model, dataset):
    dataset = with_validation(dataset, held_out_by(model, dataset))
    network = load_network("dinov2", model.device, side=SIDE)
    train, val = (Pictures.of_split(name, dataset.splits[name], model.size) for name in ("train", "val"))
    fitted = train.objects.take(
        np.sort(np.random.default_rng(0).permutation(len(train.objects.labels))[:FITTED])
    )
    judged = val.objects.take(np.arange(min(JUDGED, len(val.objects.labels))))
    reference = features_of(network, train, fitted)
    spread, mean = torch.std_mean(reference, 0)
    reference = (reference - mean) / spread
    targets = F.one_hot(torch.from_numpy(fitted.labels), len(dataset.classes)).float()
    gram = reference.T @ reference + RIDGE * torch.eye(reference.shape[1])
    weight = torch.linalg.solve(gram, reference.T @ (targets - targets.mean(0)))

    layouts = val.layouts[: judged.owners[-1] + 1]
    painted = {
        "layout": model.generate(layouts),
        "repainted": [
            model.inpaint(val[at], layout, [each.box for each in layout.objects], seed=at)
            for at, layout in enumerate(layouts)
        ],
    }
    features = {"real": features_of(network, val, judged)} | {
        name: extract(name, network, len(judged.labels), crops(images, judged, SIDE))
        for name, images in painted.items()
    }
    result = {}
    for name, each in features.items():
        each = (each - mean) / spread
        right = (each @ weight + targets.mean(0)).argmax(1).numpy() == judged.labels
        recognised = np.mean([right[judged.labels == label].mean() for label in np.unique(judged.labels)])
        result[name] = {
            "recognised": round(recognised, 3),
            "distance": round(kernel_distance(each, reference), 3),
        }
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("run", type=Path)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append")
    given = parser.parse_args()
    dataset, run = boxpaint.read_dataset(given.data), boxpaint.Run(given.run)
    if not run.model_path.exists():
        budget = {"minutes": given.minutes, "steps": given.steps}
        boxpaint.train(
            dataset, run, preset="patch", seed=given.seed, settings=parse_changes(given.set), **budget
        )
    print(run.folder.name, json.dumps(scores(boxpaint.load(run), dataset)))


if __name__ == "__main__":
    main()
