"""The Inception Score (Salimans et al., 2016)."""

import numpy as np
import torch
from torch import Tensor

from boxpaint.evaluation.features import features_of
from boxpaint.evaluation.metrics.base import Metric, at_least, score_name
from boxpaint.evaluation.pictures import Pictures
from boxpaint.evaluation.result import Score
from boxpaint.evaluation.scoring import Scoring

IS_SPLITS = 5


def _scores(scoring: Scoring) -> list[Score]:
    network = scoring.network("inception")

    def score(pictures: Pictures) -> tuple[float, float]:
        assert network.parts.classify is not None
        logits = network.parts.classify(features_of(network, pictures).to(scoring.device))
        return inception_score(logits.cpu(), IS_SPLITS)

    (value, spread), (real, _) = score(scoring.generated), score(scoring.real)
    name, details = score_name("is", "inception", network), {"splits": IS_SPLITS, "deviation": spread}
    sizes = {"generated": len(scoring.generated), "real": len(scoring.real)}
    return [Score(name, value, real, "higher", network.describe(), sizes, details)]


def inception_score(logits: Tensor, splits: int) -> tuple[float, float]:
    """The mean and the standard deviation over splits."""
    order, scores = shuffled(logits), []
    for rows in order.tensor_split([len(order) * at // splits for at in range(1, splits)]):
        chances = logits[rows].double().softmax(1)
        entropies = torch.special.entr(chances.mean(0)).sum(), torch.special.entr(chances).sum(1).mean()
        scores.append(float((entropies[0] - entropies[1]).exp()))
    return float(np.mean(scores)), float(np.std(scores))


def shuffled(logits: Tensor) -> Tensor:
    """An order of the rows that mixes them and is the same whichever order they came in."""
    return logits[:, 0].argsort()[np.random.default_rng(0).permutation(len(logits))]


INCEPTION_SCORE = Metric(_scores, "inception", at_least(IS_SPLITS))
