"""One network's way of learning: its optimiser, and gradients gathered over parts of a batch and ranks."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from boxpaint.nn.batch_norm import span_ranks
from boxpaint.nn.spectral import refine_spectral_norms
from boxpaint.runtime import distributed


class Learner:
    """Parameters whose names are `slow` learn at `slow_factor` of the rate."""

    def __init__(
        self,
        network: nn.Module,
        rate: float,
        betas: tuple[float, float],
        slow: Callable[[str], bool],
        slow_factor: float,
    ) -> None:
        self.network = network
        named = {name: each for name, each in network.named_parameters() if each.requires_grad}
        self.parameters = list(named.values())
        groups = [[each for name, each in named.items() if slow(name) == wanted] for wanted in (False, True)]
        self.rates = rate, rate * slow_factor
        self.optimiser = torch.optim.Adam([{"params": group} for group in groups], betas=betas, fused=True)
        self.learning: Any = network  # to call for a pass that this network learns from
        if distributed.world_size() > 1:
            span_ranks(network, True)  # so buffers agree, and a broadcast would spoil a pending backward
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # 2.11 has no other name
                self.learning = DistributedDataParallel(network, broadcast_buffers=False)
            # About 1x1 kernels, whose memory is the same with channels first or last.
            warnings.filterwarnings("ignore", "Grad strides do not match")

    def gathering(self, is_last_part: bool) -> AbstractContextManager[None]:
        """Surrounds a part's forward pass. Ranks exchange their gradients only after the last."""
        return nullcontext() if is_last_part or distributed.world_size() == 1 else self.learning.no_sync()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Passes made in here never compute this network's weight gradients."""
        for each in self.parameters:
            each.requires_grad_(False)
        try:
            yield
        finally:
            for each in self.parameters:
                each.requires_grad_(True)

    def descend(self, rate_scale: float) -> None:
        for group, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
            # Set here, as loading a state replaces both, perhaps with another device's.
            group.update(lr=rate * rate_scale, capturable=self.parameters[0].is_cuda)
        self.optimiser.step()
        self.optimiser.zero_grad()
        refine_spectral_norms(self.network)
