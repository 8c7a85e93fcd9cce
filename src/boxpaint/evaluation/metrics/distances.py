"""Distances between two sets of features: Fréchet (FID) and kernel (KID). In float64, a block at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from boxpaint.evaluation.features import features_of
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

_BLOCK = 2048
_CROP_SIDE, _MOST_CROPS = 84, 400


def frechet_distance(one: Tensor, other: Tensor) -> float:
    """Between Gaussians fitted to features [N, D] and [M, D]. Exact for singular covariances too."""
    (mean_a, a), (mean_b, b) = _mean_and_root(one), _mean_and_root(other)
    # With covariances a'a and b'b, the trace of the root of their product is the nuclear norm of ab'.
    shared = torch.linalg.svdvals(a @ b.T).sum()
    return max(float((mean_a - mean_b).square().sum() + a.square().sum() + b.square().sum() - 2 * shared), 0)


def _mean_and_root(features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean [D], and a matrix r [min(N, D), D] for which r'r is the covariance."""
    count, width = features.shape
    blocks = features.split(_BLOCK)
    mean = torch.stack([block.double().sum(0) for block in blocks]).sum(0) / count
    if count <= width:
        return mean, (features - mean) / (count - 1) ** 0.5
    scatter = mean.new_zeros(width, width)
    for block in blocks:
        centred = block - mean
        scatter.addmm_(centred.T, centred)
    values, vectors = torch.linalg.eigh(scatter / (count - 1))
    return mean, (vectors * values.clamp(min=0).sqrt()).T


def kernel_distance(one: Tensor, other: Tensor) -> float:
    """The unbiased squared MMD with the cubic kernel, over all pairs: what KID's random subsets estimate."""

    def total(a: Tensor, b: Tensor) -> float:
        pairs = ((x.double(), y.double()) for x in a.split(_BLOCK) for y in b.split(_BLOCK))
        return sum(float((x @ y.T / a.shape[1] + 1).pow(3).sum()) for x, y in pairs)

    def within(a: Tensor) -> float:
        own = sum(float((x.double().square().mean(1) + 1).pow(3).sum()) for x in a.split(_BLOCK))
        return (total(a, a) - own) / (len(a) * (len(a) - 1))

    return within(one) + within(other) - 2 * total(one, other) / (len(one) * len(other))


def _scores(
    scoring: Scoring, name: str, role: str, measure: Callable[[Tensor, Tensor], float], unit: Unit
) -> list[Score]:
    network = scoring.network(role)

    def between(one: Pictures, other: Pictures) -> float:
        return measure(
            unit_features(scoring, network, one, unit), unit_features(scoring, network, other, unit)
        )

    value = between(scoring.generated, scoring.real)
    real = between(*scoring.baseline) if baseline_has(scoring, 2, unit) else None
    return [
        Score(
            score_name(name, role, network), value, real, "lower", network.describe(), counts(scoring, unit)
        )
    ]


def _crop_kid(scoring: Scoring) -> list[Score]:
    """On object crops cut at full size. They show the detail that is lost in shrinking whole pictures."""
    network = replace(scoring.network("dinov2"), side=_CROP_SIDE, usual_side=_CROP_SIDE)

    @cache
    def features(pictures: Pictures) -> Tensor:
        rows = np.sort(np.random.default_rng(0).permutation(len(pictures.objects.labels))[:_MOST_CROPS])
        return features_of(network, pictures, pictures.objects.take(rows), scoring.crop)

    def between(one: Pictures, real: Pictures) -> float:
        spread, mean = torch.std_mean(features(real), 0)
        return kernel_distance(*((features(each) - mean) / (spread + 1e-3) for each in (one, real)))

    value = between(scoring.generated, scoring.real)
    real = between(*scoring.baseline) if baseline_has(scoring, 2, "crops") else None
    sizes = {name: min(count, _MOST_CROPS) for name, count in counts(scoring, "crops").items()}
    return [Score(f"crop-kid-{network.name}", value, real, "lower", network.describe(), sizes)]


def _metric(
    name: str, role: str, measure: Callable[[Tensor, Tensor], float], unit: Unit = "pictures"
) -> Metric:
    return Metric(partial(_scores, name=name, role=role, measure=measure, unit=unit), role, at_least(2, unit))


FID = _metric("fid", "inception", frechet_distance)
KID = _metric("kid", "inception", kernel_distance)
FD_DINOV2 = _metric("fd", "dinov2", frechet_distance)
CROP_KID = Metric(_crop_kid, "dinov2", at_least(2, "crops"))
SCENE_FID = _metric("scene-fid", "inception", frechet_distance, "crops")
