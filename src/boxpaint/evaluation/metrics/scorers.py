"""The metrics that are functions of a network's features, each scored for generated and real pictures."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from boxpaint.evaluation.extractors import Network
from boxpaint.evaluation.features import extract, features_of
from boxpaint.evaluation.metrics.adherence import fit_probe, mean_accuracy
from boxpaint.evaluation.metrics.distances import inception_score
from boxpaint.evaluation.metrics.manifold import NEIGHBOURS, Overlap, overlap
from boxpaint.evaluation.pictures import Pictures, crops
from boxpaint.evaluation.protocols import PAPER_NETWORKS
from boxpaint.evaluation.result import Gallery, Score, shortfall
from boxpaint.evaluation.sources import Painter
from boxpaint.evaluation.study import Study

IS_SPLITS = 5
_JUDGED_PER_CLASS = 250
_SHOWN_CLASSES, _SHOWN_CROPS = 6, 4

Unit = Literal["pictures", "crops"]


def distance(
    study: Study, name: str, role: str, measure: Callable[[Tensor, Tensor], float], unit: Unit = "pictures"
) -> list[Score]:
    network = study.network(role)

    def between(one: Pictures, other: Pictures) -> float:
        return measure(_features(network, one, unit), _features(network, other, unit))

    value = between(study.generated, study.real)
    real = between(*study.baseline) if _baseline_has(study, 2, unit) else None
    return [Score(_named(name, role, network), value, real, "lower", network.describe(), counts(study, unit))]


def manifold(study: Study, part: str, unit: Unit = "pictures") -> list[Score]:
    network = study.network("manifold")

    def between(one: Pictures, real: Pictures) -> Overlap:
        features = (_features(network, each, unit).to(study.device) for each in (real, one))
        return overlap(next(features), next(features), _class_sets(real, unit), _class_sets(one, unit))

    value = getattr(study.once(f"overlap of {unit}", partial(between, study.generated, study.real)), part)
    real = None
    if _baseline_has(study, NEIGHBOURS + 1, unit):
        real = getattr(study.once(f"overlap of real {unit}", partial(between, *study.baseline)), part)
    name = _named(part if unit == "pictures" else f"crop-{part}", "manifold", network)
    return [Score(name, value, real, "higher", network.describe(), counts(study, unit))]


def inception(study: Study) -> list[Score]:
    network = study.network("inception")

    def score(pictures: Pictures) -> tuple[float, float]:
        assert network.parts.classify is not None
        logits = network.parts.classify(features_of(network, pictures).to(study.device))
        return inception_score(logits.cpu(), IS_SPLITS)

    (value, spread), (real, _) = score(study.generated), score(study.real)
    name, details = _named("is", "inception", network), {"splits": IS_SPLITS, "deviation": spread}
    sizes = {"generated": len(study.generated), "real": len(study.real)}
    return [Score(name, value, real, "higher", network.describe(), sizes, details)]


def diversity(study: Study) -> list[Score]:
    """The distance between two samples of a layout. For real pictures, between two of different layouts."""
    network, count = study.network("diversity"), len(study.real)
    shifted = np.roll(np.arange(count), count // 2)
    if network.kind == "lpips-alexnet":
        generated = extract("LPIPS: generated pictures", network, count, study.sample(0), study.sample(1))
        real = extract("LPIPS: real pictures", network, count, study.real, study.real.take(shifted))
    else:
        features, real_features = features_of(network, study.generated), features_of(network, study.real)
        second = features[count : 2 * count] if study.samples > 1 else features_of(network, study.sample(1))
        generated = 1 - F.cosine_similarity(features[:count], second)
        real = 1 - F.cosine_similarity(real_features, real_features[shifted])
    name, details = _named("diversity", "diversity", network), {"deviation": float(generated.std())}
    values = float(generated.mean()), float(real.mean())
    return [Score(name, *values, "higher", network.describe(), {"pairs": count}, details)]


def adherence(study: Study) -> list[Score]:
    # Not ResNet-18, which a generator may have learned to please in training.
    probe = fit_probe(study.dataset, study.size, network=study.network("dinov2"))
    generated, real = (probe.judge(each, _JUDGED_PER_CLASS) for each in (study.generated, study.real))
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
        _named("adherence", "dinov2", probe.network),
        (mean_accuracy(generated), mean_accuracy(real)),
    )
    return [
        Score(name, *values, "higher", probe.network.describe(), sizes, details, _worst_crops(study, classes))
    ]


def _worst_crops(study: Study, classes: dict[str, dict[str, Any]]) -> Gallery:
    rows = []
    for name in sorted(classes, key=lambda name: shortfall(classes[name]))[:_SHOWN_CLASSES]:
        objects = study.real.objects
        objects = objects.take(objects.labels == study.dataset.classes.index(name)).at_most(_SHOWN_CROPS)
        rows.append(
            (name, [crop for each in (study.generated, study.real) for crop in crops(each, objects, 72)])
        )
    return Gallery("Crops of the worst classes", ["generated crops", "the same boxes in real pictures"], rows)


def entropy(study: Study) -> list[Score]:
    assert isinstance(study.source, Painter)
    count = len(study.generated)
    value = float(np.mean(study.source.entropies[:count]))
    return [Score("mask-entropy", value, None, "lower", None, {"generated": count})]


def counts(study: Study, unit: Unit) -> dict[str, int]:
    sets = study.generated, study.real, *study.baseline
    names = "generated", "real", "baseline", "baseline_against"
    return {name: _count(each, unit) for name, each in zip(names, sets, strict=True)}


def _named(metric: str, role: str, network: Network) -> str:
    """Only the reference network, with its own weights and input size, gives the bare name."""
    return metric if network.name == PAPER_NETWORKS[role] and metric != "fd" else f"{metric}-{network.name}"


def _features(network: Network, pictures: Pictures, unit: Unit) -> Tensor:
    return features_of(network, pictures, pictures.objects if unit == "crops" else None)


def _count(pictures: Pictures, unit: Unit) -> int:
    return len(pictures.objects.labels if unit == "crops" else pictures)


def _baseline_has(study: Study, least: int, unit: Unit) -> bool:
    return all(_count(each, unit) >= least for each in study.baseline)


def _class_sets(pictures: Pictures, unit: Unit) -> list[set[str]]:
    if unit == "crops":
        return [{each.label} for layout in pictures.layouts for each in layout.objects]
    return [{each.label for each in layout.objects} for layout in pictures.layouts]
