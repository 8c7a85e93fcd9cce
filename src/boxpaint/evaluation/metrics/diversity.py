"""How much two samples of one layout differ."""

import numpy as np
import torch.nn.functional as F

from boxpaint.evaluation.features import extract, features_of
from boxpaint.evaluation.metrics.base import Metric, score_name
from boxpaint.evaluation.result import Score
from boxpaint.evaluation.scoring import Scoring
from boxpaint.evaluation.sources import FolderSource


def _scores(scoring: Scoring) -> list[Score]:
    """The distance between two samples of a layout. For real pictures, between two of different layouts."""
    network, count = scoring.network("diversity"), len(scoring.real)
    shifted = np.roll(np.arange(count), count // 2)
    if network.kind == "lpips-alexnet":
        generated = extract("LPIPS: generated pictures", network, count, scoring.sample(0), scoring.sample(1))
        real = extract("LPIPS: real pictures", network, count, scoring.real, scoring.real.take(shifted))
    else:
        features, real_features = features_of(network, scoring.generated), features_of(network, scoring.real)
        second = (
            features[count : 2 * count] if scoring.samples > 1 else features_of(network, scoring.sample(1))
        )
        generated = 1 - F.cosine_similarity(features[:count], second)
        real = 1 - F.cosine_similarity(real_features, real_features[shifted])
    name, details = score_name("diversity", "diversity", network), {"deviation": float(generated.std())}
    values = float(generated.mean()), float(real.mean())
    return [Score(name, *values, "higher", network.describe(), {"pairs": count}, details)]


def _lacks(scoring: Scoring) -> str | None:
    folder = scoring.source
    if isinstance(folder, FolderSource) and any(
        len(folder.samples[file]) < 2 for file in scoring.split.files
    ):
        return "two pictures of each layout, NAME_0 and NAME_1"
    return None


DIVERSITY = Metric(_scores, "diversity", _lacks)
