"""Precision and recall (Kynkäänniemi et al., 2019) and consistency (Casanova et al., 2020)."""

from collections.abc import Iterator, Sequence, Set
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from boxpaint.evaluation.metrics.base import (
    Metric,
    Unit,
    at_least,
    baseline_has,
    counts,
    score_name,
    unit_features,
)
from boxpaint.evaluation.pictures import Pictures
from boxpaint.evaluation.result import Score
from boxpaint.evaluation.scoring import Scoring
from boxpaint.runtime.terminal import progress

NEIGHBOURS = 5
_BLOCK_VALUES = 2**24


class Overlap(NamedTuple):
    precision: float
    recall: float
    consistency: float


def overlap(
    real: Tensor, generated: Tensor, real_classes: Sequence[Set[str]], generated_classes: Sequence[Set[str]]
) -> Overlap:
    """A set's manifold is the union of balls that reach from each point to its fifth neighbour."""
    real_radii, generated_radii = _squared_radii(real), _squared_radii(generated)
    recalled = torch.zeros_like(real_radii, dtype=torch.bool)
    inside, nearest = [], []
    for rows, distances in squared_distances(generated, real):
        inside += (distances < real_radii).any(1).tolist()
        nearest += distances.argmin(1).tolist()
        recalled |= (distances < generated_radii[rows, None]).any(0)
    agreement = sum(
        _intersection_over_union(classes, real_classes[neighbour])
        for classes, neighbour, is_inside in zip(generated_classes, nearest, inside, strict=True)
        if is_inside
    )
    return Overlap(sum(inside) / len(inside), int(recalled.sum()) / len(real), agreement / len(inside))


def squared_distances(one: Tensor, other: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Some rows of `one`, and their distances [rows, M] to all of `other`. Never the whole matrix."""
    lengths = torch.linalg.vector_norm(other, dim=1).square()
    step = max(_BLOCK_VALUES // len(other), 1)
    with progress("Finding neighbours", len(one)) as bar:
        for start in range(0, len(one), step):
            block = one[start : start + step]
            distances = torch.addmm(lengths, block, other.T, alpha=-2).add_(block.square().sum(1, True))
            yield slice(start, start + step), distances.clamp_(min=0)
            bar.advance(len(block))


def _squared_radii(features: Tensor) -> Tensor:
    radii = features.new_empty(len(features))
    for rows, distances in squared_distances(features, features):  # a point is its own nearest
        radii[rows] = distances.topk(NEIGHBOURS + 1, largest=False).values[:, -1]
    return radii


def _intersection_over_union(one: Set[str], other: Set[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1


def _scores(scoring: Scoring, part: str, unit: Unit) -> list[Score]:
    network = scoring.network("manifold")

    def between(one: Pictures, real: Pictures) -> Overlap:
        features = (unit_features(scoring, network, each, unit).to(scoring.device) for each in (real, one))
        return overlap(next(features), next(features), _class_sets(real, unit), _class_sets(one, unit))

    key = f"overlap of {scoring.generated.title} {unit}"
    value = getattr(scoring.once(key, partial(between, scoring.generated, scoring.real)), part)
    real = None
    if baseline_has(scoring, NEIGHBOURS + 1, unit):
        real = getattr(scoring.once(f"overlap of real {unit}", partial(between, *scoring.baseline)), part)
    name = score_name(part if unit == "pictures" else f"crop-{part}", "manifold", network)
    return [Score(name, value, real, "higher", network.describe(), counts(scoring, unit))]


def _class_sets(pictures: Pictures, unit: Unit) -> list[set[str]]:
    if unit == "crops":
        return [{each.label} for layout in pictures.layouts for each in layout.objects]
    return [{each.label for each in layout.objects} for layout in pictures.layouts]


def _metrics(unit: Unit) -> list[Metric]:
    enough = at_least(NEIGHBOURS + 1, unit)
    return [Metric(partial(_scores, part=part, unit=unit), "manifold", enough) for part in Overlap._fields]


PRECISION, RECALL, CONSISTENCY = _metrics("pictures")
CROP_PRECISION, CROP_RECALL, CROP_CONSISTENCY = _metrics("crops")
