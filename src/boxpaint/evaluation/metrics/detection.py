"""The detection score: how well a detector finds the layout's objects in one picture of each layout."""

import re
from collections import Counter
from typing import Any

from boxpaint.evaluation.extractors import Network
from boxpaint.evaluation.features import features_of
from boxpaint.evaluation.metrics.average_precision import Mark, average_precision
from boxpaint.evaluation.metrics.base import (
    Metric,
)
from boxpaint.evaluation.metrics.coco_files import benchmark_things, read_results
from boxpaint.evaluation.pictures import BoxTable, Pictures
from boxpaint.evaluation.result import Score
from boxpaint.evaluation.scoring import Scoring


def _lacks(scoring: Scoring) -> str | None:
    """Reading the results file or loading the detector here stops a bad one before the long work."""
    if scoring.detections is not None:
        _results(scoring)
    known = _known_classes(scoring)
    if not any(each.label in known for each in _truths(scoring)["-filtered"]):
        return "a detector that knows one of the dataset's classes by name (--detector or --detections)"
    return None


def _scores(scoring: Scoring) -> list[Score]:
    known, real = _known_classes(scoring), None
    network: dict[str, Any]
    if scoring.detections is None:
        detector = scoring.network("detector")
        network = detector.describe()
        found, real = (_detect(detector, each, known) for each in (scoring.sample(0), scoring.real))
    else:
        network, found = {"name": "from-file", "source": str(scoring.detections)}, _results(scoring)

    scores = []
    for suffix, truth in _truths(scoring).items():
        ours = average_precision(truth, found, known)
        theirs = None if real is None else average_precision(truth, real, known)
        boxes = sum(each.label in known and not each.is_crowd for each in truth)
        sizes = {"generated": len(scoring.split), "real": len(scoring.split) if theirs else 0, "boxes": boxes}
        counted = Counter(each.label for each in truth if not each.is_crowd)
        by_class = {
            "classes": {
                name: {"score": value, "real": theirs and theirs.classes[name], "boxes": counted[name]}
                for name, value in ours.classes.items()
            },
            "unscored": [name for name in scoring.dataset.classes if name not in ours.classes],
        }
        for part in "ap", "ap50", "ap75":
            values = getattr(ours, part), getattr(theirs, part, None)
            details = by_class if part == "ap" else {}
            scores.append(
                Score(f"{part}{suffix}-{network['name']}", *values, "higher", network, sizes, details)
            )
    return scores


def _truths(scoring: Scoring) -> dict[str, list[Mark]]:
    """Every annotated box, as in the paper, and only those that the layouts hold."""

    def marks(objects: BoxTable) -> list[Mark]:
        rows = zip(*(column.tolist() for column in objects), strict=True)
        return [Mark(owner, scoring.dataset.classes[label], box) for owner, box, label in rows]

    things = _things(scoring)
    return {
        "": things[0] if things else marks(BoxTable.of_split(scoring.split)),
        "-filtered": marks(scoring.real.objects),
    }


def _things(scoring: Scoring) -> tuple[list[Mark], dict[str, int]] | None:
    return scoring.once("things", lambda: benchmark_things(scoring))


def _results(scoring: Scoring) -> list[Mark]:
    file, things = scoring.detections, _things(scoring)
    assert file is not None
    return scoring.once(
        "results", lambda: read_results(file, scoring, things[1] if things else scoring.dataset.class_ids)
    )


def _known_classes(scoring: Scoring) -> dict[str, int]:
    """The classes that can be scored, each with the detector's number for it."""
    things = _things(scoring)
    names = things[1] if things else scoring.dataset.classes
    if scoring.detections is not None:
        return dict.fromkeys(names, -1)
    labels = scoring.network("detector").parts.module.config.id2label
    numbers = {_folded(label): int(number) for number, label in labels.items()}
    return {name: numbers[_folded(name)] for name in names if _folded(name) in numbers}


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _detect(detector: Network, pictures: Pictures, known: dict[str, int]) -> list[Mark]:
    names = {number: name for name, number in known.items()}
    return [
        Mark(picture, names[label], box, confidence)
        for picture, rows in enumerate(features_of(detector, pictures).unflatten(1, (-1, 6)))
        for *box, confidence, label in rows.tolist()
        if label in names
    ]


DETECTION = Metric(_scores, None, _lacks)
