"""What a metric is, and what several of them share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from boxpaint.evaluation.extractors import Network
from boxpaint.evaluation.features import features_of
from boxpaint.evaluation.pictures import Pictures
from boxpaint.evaluation.protocols import PAPER_NETWORKS
from boxpaint.evaluation.result import Score
from boxpaint.evaluation.scoring import Scoring

Unit = Literal["pictures", "crops"]
Check = Callable[[Scoring], str | None]  # says what a metric needs and does not have, if anything


@dataclass(frozen=True)
class Metric:
    """An entry of `registry.METRICS`."""

    score: Callable[[Scoring], list[Score]]
    role: str | None = None  # of its network, which is loaded before the long work begins
    lacks: Check = lambda scoring: None


def at_least(least: int, unit: Unit = "pictures") -> Check:
    if unit == "crops":
        return lambda scoring: f"{least} boxes or more" if len(scoring.split.labels) < least else None
    return lambda scoring: f"{least} layouts or more" if len(scoring.split) < least else None


def unit_features(scoring: Scoring, network: Network, pictures: Pictures, unit: Unit) -> Tensor:
    return features_of(network, pictures, pictures.objects if unit == "crops" else None, scoring.crop)


def counts(scoring: Scoring, unit: Unit) -> dict[str, int]:
    sets = scoring.generated, scoring.real, *scoring.baseline
    names = "generated", "real", "baseline", "baseline_against"
    return {name: _count(each, unit) for name, each in zip(names, sets, strict=True)}


def score_name(metric: str, role: str, network: Network) -> str:
    """Only the reference network, with its own weights and input size, gives the bare name."""
    return metric if network.name == PAPER_NETWORKS[role] and metric != "fd" else f"{metric}-{network.name}"


def _count(pictures: Pictures, unit: Unit) -> int:
    return len(pictures.objects.labels if unit == "crops" else pictures)


def baseline_has(scoring: Scoring, least: int, unit: Unit) -> bool:
    return all(_count(each, unit) >= least for each in scoring.baseline)
