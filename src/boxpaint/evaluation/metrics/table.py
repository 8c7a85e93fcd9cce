"""Every metric, with the network that it runs on and what it needs of the data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from boxpaint.evaluation.metrics import scorers
from boxpaint.evaluation.metrics.classifier import classification
from boxpaint.evaluation.metrics.detection import detection, detection_lacks
from boxpaint.evaluation.metrics.distances import frechet_distance, kernel_distance
from boxpaint.evaluation.metrics.manifold import NEIGHBOURS, Overlap
from boxpaint.evaluation.metrics.memorisation import memorisation
from boxpaint.evaluation.result import Score
from boxpaint.evaluation.sources import Folder
from boxpaint.evaluation.study import Study

Check = Callable[[Study], str | None]  # what the study lacks, if anything


@dataclass(frozen=True)
class Metric:
    score: Callable[[Study], list[Score]]
    role: str | None  # of its network, which is loaded before the long work begins
    lacks: Check


def _pictures(least: int) -> Check:
    return lambda study: f"{least} layouts or more" if len(study.split) < least else None


def _crops(least: int) -> Check:
    return lambda study: f"{least} boxes or more" if len(study.split.labels) < least else None


def _model(study: Study) -> str | None:
    return "a model, as pictures have no masks" if isinstance(study.source, Folder) else None


def _two_samples(study: Study) -> str | None:
    folder = study.source
    if isinstance(folder, Folder) and any(len(folder.samples[file]) < 2 for file in study.split.files):
        return "two pictures of each layout, NAME_0 and NAME_1"
    return None


def _training_boxes(study: Study) -> str | None:
    train = study.dataset.splits.get("train")
    if train is None or not np.isin(study.real.objects.labels, train.labels).any():
        return "a training split with boxes of the scored classes"
    return None


def _training_pictures(study: Study) -> str | None:
    return (
        "a training split of 5 pictures or more" if len(study.dataset.splits.get("train", ())) < 5 else None
    )


def _distance(name: str, role: str, unit: scorers.Unit = "pictures") -> Metric:
    measure = kernel_distance if name == "kid" else frechet_distance
    score = partial(scorers.distance, name=name, role=role, measure=measure, unit=unit)
    return Metric(score, role, _crops(2) if unit == "crops" else _pictures(2))


def _manifold(part: str, unit: scorers.Unit) -> Metric:
    lacks = (_crops if unit == "crops" else _pictures)(NEIGHBOURS + 1)
    return Metric(partial(scorers.manifold, part=part, unit=unit), "manifold", lacks)


METRICS = {
    "fid": _distance("fid", "inception"),
    "kid": _distance("kid", "inception"),
    "is": Metric(scorers.inception, "inception", _pictures(scorers.IS_SPLITS)),
    "fd-dinov2": _distance("fd", "dinov2"),
    **{part: _manifold(part, "pictures") for part in Overlap._fields},
    "scene-fid": _distance("scene-fid", "inception", "crops"),
    **{f"crop-{part}": _manifold(part, "crops") for part in Overlap._fields},
    "diversity": Metric(scorers.diversity, "diversity", _two_samples),
    "adherence": Metric(scorers.adherence, "dinov2", _training_boxes),
    "cas": Metric(classification, None, _crops(2)),
    "detection": Metric(detection, None, detection_lacks),
    "mask-entropy": Metric(scorers.entropy, None, _model),
    "memorisation": Metric(memorisation, None, _training_pictures),
}
