"""PCA and k-means, in the forms that fitting plates and sketches needs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

LEAST_AVERAGED = 4  # samples behind anything that a model file stores, so that none is a copy of one
_TRIES, _ROUNDS = 6, 8


@dataclass(frozen=True)
class Whitening:
    """A linear map from vectors to their leading principal components, scaled to unit variance."""

    mean: Tensor  # [D]
    axes: Tensor  # [D, K] with zeros for the components that the samples were too few or too alike to give
    spreads: Tensor  # [K]

    @classmethod
    def fit(cls, samples: Tensor, width: int) -> Self:
        """Fewer samples give fewer components."""
        mean, kept = samples.mean(0), min(width, len(samples) // LEAST_AVERAGED)
        centred = samples - mean
        values, vectors = (
            each.flip(-1)[..., :kept] for each in torch.linalg.eigh((centred @ centred.T).double())
        )
        spreads = (values.clamp(min=0) / len(samples)).sqrt().float()
        axes = F.normalize(centred.T @ vectors.float(), dim=0) * (spreads > 1e-3)
        # A sign is arbitrary, and a run resumed on another machine must get the same one.
        axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
        missing = 0, width - kept
        return cls(mean, F.pad(axes, missing), F.pad(spreads.clamp(min=1e-3), missing, value=1))

    def __call__(self, vectors: Tensor) -> Tensor:
        return (vectors - self.mean) @ self.axes / self.spreads


def distances(samples: Tensor, centres: Tensor) -> Tensor:
    """[P, K] mean squares, over the values that are not NaN."""
    each = [(samples - centre).square().flatten(1).nanmean(1) for centre in centres]
    return torch.stack(each, 1).nan_to_num()


def k_means(samples: Tensor, count: int) -> Tensor:
    """The centres of the best of a few tries. Unlike scikit-learn's, it takes missing values as NaN."""
    random, mean, tries = np.random.default_rng(0), samples.nanmean(0).nan_to_num(), []
    for _ in range(_TRIES):
        centres = samples[np.resize(random.permutation(len(samples)), count)]
        groups = torch.full((len(samples),), -1)
        for _ in range(_ROUNDS):
            before, (errors, groups) = groups, distances(samples, mean.where(centres.isnan(), centres)).min(1)
            if torch.equal(groups, before):
                break
            centres = torch.stack([samples[groups == at].nanmean(0) for at in range(count)])
        tries.append((float(errors.mean()), mean.where(centres.isnan(), centres)))
    return min(tries, key=lambda each: each[0])[1]
