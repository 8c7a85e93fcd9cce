"""Feature matching: distances between the frozen features of generated pictures and of their real twins.

Unlike a discriminator's logits, they point the right way from the first step. Maps are [B, C, H, W].
"""

import torch
from torch import Tensor
from torch.linalg import vecdot

from boxpaint.nn.basics import as_rows
from boxpaint.training.gan.losses.base import LossTerm, Pass


class FeatureMatching(LossTerm):
    def forward(self, seen: Pass, drawn: None) -> Tensor:
        return torch.stack(list(map(feature_distance, seen.fake_features, seen.real_features))).mean()


class MomentMatching(LossTerm):
    def forward(self, seen: Pass, drawn: None) -> Tensor:
        return torch.stack(list(map(moment_distance, seen.fake_features, seen.real_features))).mean()


def feature_distance(fake: Tensor, real: Tensor) -> Tensor:
    """The cosine distance, cell by cell. It tells the generator what belongs where."""
    one, other = as_rows(fake).float(), as_rows(real).float()
    # F.cosine_similarity divides the whole maps, which takes a tenth of a step.
    squares = vecdot(one, one) * vecdot(other, other)
    return 1 - (vecdot(one, other) * (squares + 1e-8).rsqrt()).mean()


def moment_distance(fake: Tensor, real: Tensor) -> Tensor:
    """How far each channel's mean and its spread between pictures are off. It keeps pictures varied."""
    if len(real) == 1:
        return fake.new_zeros((), dtype=torch.float32)
    (spread, mean), (real_spread, real_mean) = (
        torch.std_mean(each.mean((2, 3)).float(), 0) for each in (fake, real)
    )
    # Real pictures may all be alike, and this must not then drown the other losses.
    unit = real_spread.sum().maximum(0.05 * real_mean.abs().sum() + 1e-6)
    return ((spread - real_spread).abs() + (mean - real_mean).abs()).sum() / unit
