"""How undecided a model is about which object owns each pixel."""

import numpy as np

from boxpaint.evaluation.metrics.base import Metric
from boxpaint.evaluation.result import Score
from boxpaint.evaluation.scoring import Scoring
from boxpaint.evaluation.sources import ModelSource


def _scores(scoring: Scoring) -> list[Score]:
    assert isinstance(scoring.source, ModelSource)
    count = len(scoring.generated)
    value = float(np.mean(scoring.source.entropies[:count]))
    return [Score("mask-entropy", value, None, "lower", None, {"generated": count})]


def _lacks(scoring: Scoring) -> str | None:
    if isinstance(scoring.source, ModelSource) and scoring.source.model.capabilities.masks:
        return None
    return "a model that paints masks"


MASK_ENTROPY = Metric(_scores, None, _lacks)
