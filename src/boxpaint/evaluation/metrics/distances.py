"""FID, KID and the Inception Score as functions of features. All work in float64, a block at a time."""

import numpy as np
import torch
from torch import Tensor

_BLOCK = 2048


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
