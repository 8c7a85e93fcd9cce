"""Muon: momentum whose matrices are orthogonalised, so that a step moves every direction about as far.

torch.optim.Muon takes no convolution kernels, and insists on bfloat16, which many CPUs only emulate.
"""

import torch
from torch import Tensor, nn

from boxpaint.runtime.devices import has_bfloat16

_MOMENTUM = 0.95
_ITERATIONS, _QUINTIC = 5, (3.4445, -4.7750, 2.0315)  # Jordan et al.'s Newton-Schulz iteration
_ADAM_RMS = 0.2  # of a typical Adam update. Matching it makes the two rates comparable


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: list[nn.Parameter]) -> None:
        super().__init__(weights, {})
        self._dtype = torch.bfloat16 if has_bfloat16(weights[0].device) else torch.float32

    @torch.no_grad()
    def descend(self, rate: float) -> None:
        """Update the weights, and clear their gradients."""
        for weight in self.param_groups[0]["params"]:
            state = self.state[weight]
            if not state:
                state["momentum"] = torch.zeros_like(weight)
            nesterov = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
            update = orthogonalised(nesterov.flatten(1).to(self._dtype))
            weight.sub_(update.reshape(weight.shape), alpha=rate * _ADAM_RMS * max(update.shape) ** 0.5)
        self.zero_grad()


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with the same singular vectors, and singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:  # the Gram matrix of the shorter side is cheaper
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
