"""Layers whose weight is divided by its largest singular value (Miyato et al., 2018).

A forward pass changes nothing here. The singular vectors move only in `refine_spectral_norms`, which
training calls once after each update, so several passes may precede one backward.
"""

from collections.abc import Iterator
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.nn.basics import as_given


class SpectralLayer(nn.Module):
    u: Tensor
    v: Tensor
    folded: Tensor | None

    def __init__(self, shape: tuple[int, ...], bias: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(shape))
        self.bias = nn.Parameter(torch.zeros(shape[0])) if bias else None
        self.register_buffer("u", torch.empty(shape[0]))
        self.register_buffer("v", torch.empty(self.weight.numel() // shape[0]))
        self.register_buffer("folded", None, persistent=False)
        if not self.weight.is_meta:  # a layer about to be loaded needs no starting values
            nn.init.orthogonal_(self.weight)
            nn.init.normal_(self.u)
            refine_spectral_norms(self)

    def kernel(self) -> Tensor:
        """The normalised weight, in the form that `forward` applies."""
        if self.folded is not None:
            return self.folded
        with as_given(self.weight):  # a quotient's gradient takes twice the passes of a product's
            return self.arrange(self.weight * (self.u @ (self.weight.flatten(1) @ self.v)).reciprocal())

    def arrange(self, weight: Tensor) -> Tensor:
        return weight

    def train(self, mode: bool = True) -> Self:
        self.folded = None
        return super().train(mode)


class Linear(SpectralLayer):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__((outputs, inputs), bias)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.kernel(), self.bias)


class Embedding(SpectralLayer):
    def __init__(self, rows: int, width: int) -> None:
        super().__init__((rows, width), bias=False)

    def forward(self, indices: Tensor) -> Tensor:
        return F.embedding(indices, self.kernel())


@torch.no_grad()
def refine_spectral_norms(network: nn.Module, iterations: int = 1) -> None:
    """Steps of power iteration, for all layers together."""
    layers = [(each.weight.flatten(1), each.u, each.v) for each in _spectral_layers(network)]
    for _ in range(iterations if layers else 0):
        _normalise([torch.mv(matrix.T, u, out=v) for matrix, u, v in layers])
        _normalise([torch.mv(matrix, v, out=u) for matrix, u, v in layers])


def _normalise(vectors: list[Tensor]) -> None:
    lengths = torch._foreach_clamp_min(torch._foreach_norm(vectors), 1e-12)
    torch._foreach_div_(vectors, lengths)


@torch.no_grad()
def fold_for_inference(network: nn.Module) -> None:
    """Switch to evaluation and work every kernel out once. `train()` or `eval()` undoes the folding."""
    network.eval()
    for layer in _spectral_layers(network):
        layer.folded = layer.kernel()


def _spectral_layers(network: nn.Module) -> Iterator[SpectralLayer]:
    return (module for module in network.modules() if isinstance(module, SpectralLayer))
