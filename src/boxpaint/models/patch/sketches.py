"""Sketches: each class as a mixture of Gaussians over small pictures of a box and the ring round it.

A sketch is a prototype plus some principal components. It gives the network an object's rough look for
nothing, and leaves it to learn only the detail.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PROTOTYPES, COMPONENTS = 12, 12
LOOK_WIDTH = PROTOTYPES + COMPONENTS
SIDE, RING = 32, 4  # cells of a sketch, and of the ring on each side of its box
GROWTH = RING / (SIDE - 2 * RING)
_TEMPERATURE = 0.7  # real looks are not quite Gaussian, and the tails of a Gaussian hold no real object
_RING_DOUBT = 10  # a ring's cells are far from independent, so each counts for this much less


def is_ring() -> Tensor:
    """[SIDE * SIDE * 3] bool."""
    inside = torch.zeros(SIDE - 2 * RING, SIDE - 2 * RING, 3, dtype=torch.bool)
    return F.pad(inside, (0, 0, *[RING] * 4), value=True).flatten()


def geometry(boxes: Tensor) -> Tensor:
    """[N, 4] -> [N, 5]: 1, the log of the width and of the height, and the centre."""
    starts, ends = boxes.split(2, 1)
    return F.pad(torch.cat([(ends - starts).clamp(min=1e-5).log(), (starts + ends) / 2], 1), (1, 0), value=1)


class _Table(nn.Module):
    """A buffer with a row a class, under the name by which fine-tuning knows one."""

    classes: Tensor

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self.register_buffer("classes", rows)

    def forward(self, labels: Tensor) -> Tensor:
        return self.classes.index_select(0, labels).float()


class Sketches(nn.Module):
    """A look, [N, LOOK_WIDTH], is a one-hot choice of prototype and then the weights of the components."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.pictures = _Table(torch.zeros(class_count, LOOK_WIDTH, SIDE * SIDE * 3, dtype=torch.int8))
        self.bounds = _Table(torch.zeros(class_count, 2, 5))  # the least and greatest `geometry` in training
        # From a box's geometry to the prototypes' logits, and to the mean weights of the components.
        self.priors = _Table(torch.zeros(class_count, 5, LOOK_WIDTH))
        self.embedded = _Table(torch.zeros(class_count))  # 1 if its objects continue their surroundings

    def forward(self, labels: Tensor, looks: Tensor) -> Tensor:
        """[N, 3, SIDE, SIDE]"""
        sketches = (looks[:, None] / 127 @ self.pictures(labels))[:, 0]
        return sketches.unflatten(1, (SIDE, SIDE, 3)).permute(0, 3, 1, 2)

    def looks(self, labels: Tensor, boxes: Tensor, latents: Tensor, seen: Tensor | None = None) -> Tensor:
        """Turn normal draws into looks that suit boxes [N, 4] in fractions of the whole picture.

        Embedded objects also suit the rings of `seen` [N, 3, SIDE, SIDE], if that is given.
        """
        known = geometry(boxes).clamp(*self.bounds(labels).unbind(1))
        logits, means = (known[:, None] @ self.priors(labels))[:, 0].split([PROTOTYPES, COMPONENTS], 1)
        choices, weights = latents.split([PROTOTYPES, COMPONENTS], 1)
        weights = means + _TEMPERATURE * weights
        uniform = (0.5 + 0.5 * torch.erf(choices * 0.5**0.5)).clamp(1e-6, 1 - 1e-6)
        logits = logits - (-uniform.log()).log()  # Gumbel's trick: the largest is a draw
        options = weights[:, None].expand(-1, PROTOTYPES, -1)
        if seen is not None:
            evidence, options = self._given_rings(labels, weights, seen)
            logits = logits + evidence
        chosen = (logits.argmax(1, keepdim=True) == torch.arange(PROTOTYPES, device=labels.device)).float()
        return torch.cat([chosen, (chosen[..., None] * options).sum(1)], 1)

    def _given_rings(self, labels: Tensor, weights: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """Each prototype's log likelihood [N, K], and weights [N, K, Z] drawn from its posterior."""
        ring = is_ring()
        prototypes, basis = (self.pictures(labels).cpu()[..., ring] / 127).split([PROTOTYPES, COMPONENTS], 1)
        variance = _RING_DOUBT * basis.square().sum(1).mean(1) + 1e-3
        unit = (self.embedded(labels).cpu() / variance).sqrt()[:, None, None]  # 0 ignores the ring
        basis, errors = (
            basis * unit,
            (seen.permute(0, 2, 3, 1).flatten(1).cpu()[:, None, ring] - prototypes) * unit,
        )
        root = torch.linalg.cholesky(torch.eye(COMPONENTS) + basis @ basis.mT)
        explained = torch.linalg.solve_triangular(root, basis @ errors.mT, upper=False)
        draws = torch.linalg.solve_triangular(root.mT, explained + weights.cpu()[..., None], upper=True)
        evidence = (explained.square().sum(1) - errors.square().sum(2)) / 2
        return evidence.to(labels.device), draws.mT.to(labels.device)
