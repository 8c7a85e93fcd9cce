"""Whether boxes are obeyed: how often the probe finds each box's class in it."""

from typing import Any

import numpy as np

from boxpaint.evaluation.metrics.base import Metric, score_name
from boxpaint.evaluation.pictures import crops
from boxpaint.evaluation.probe import fit_probe, mean_accuracy
from boxpaint.evaluation.result import Gallery, Score, worst_first
from boxpaint.evaluation.scoring import Scoring

_JUDGED_PER_CLASS = 250
_SHOWN_CLASSES, _SHOWN_CROPS = 4, 3


def _scores(scoring: Scoring) -> list[Score]:
    # Not ResNet-18, which a generator may have learned to please in training.
    network = scoring.network("dinov2")
    probe = scoring.once("probe", lambda: fit_probe(scoring.dataset, scoring.size, network=network))
    generated, real = (probe.judge(each, _JUDGED_PER_CLASS) for each in (scoring.generated, scoring.real))
    classes = {
        name: {
            "score": own.accuracy,
            "real": real[name].accuracy,
            "boxes": own.boxes,
            "mistaken_for": own.mistaken_for,
        }
        for name, own in generated.items()
    }
    sizes = {
        "generated": sum(each.boxes for each in generated.values()),
        "real": sum(each.boxes for each in real.values()),
        "fitted": probe.crops_fitted,
    }
    details = {"classes": classes, "unscored": [name for name in probe.classes if name not in classes]}
    name, values = (
        score_name("adherence", "dinov2", probe.network),
        (mean_accuracy(generated), mean_accuracy(real)),
    )
    return [
        Score(
            name, *values, "higher", probe.network.describe(), sizes, details, _worst_crops(scoring, classes)
        )
    ]


def _worst_crops(scoring: Scoring, classes: dict[str, dict[str, Any]]) -> Gallery:
    rows = []
    for name in worst_first(classes)[:_SHOWN_CLASSES]:
        objects = scoring.real.objects
        objects = objects.take(objects.labels == scoring.dataset.classes.index(name)).at_most(_SHOWN_CROPS)
        pairs = zip(*(crops(each, objects, 96) for each in (scoring.generated, scoring.real)), strict=True)
        rows += [(name, list(pair)) for pair in pairs]
    return Gallery("Boxes of the weakest classes", ["generated", "real"], rows)


def _lacks(scoring: Scoring) -> str | None:
    train = scoring.dataset.splits.get("train")
    if train is None or not np.isin(scoring.real.objects.labels, train.labels).any():
        return "a training split with boxes of the scored classes"
    return None


ADHERENCE = Metric(_scores, "dinov2", _lacks)
