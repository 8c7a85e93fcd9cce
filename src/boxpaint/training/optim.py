"""Adam for one network, with gradients accumulated over micro-batches and averaged over ranks."""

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


class Optimiser:
    """Parameters whose names are `slow` learn at `slow_factor` of the rate."""

    def __init__(
        self,
        network: nn.Module,
        rate: float,
        betas: tuple[float, float],
        slow: Callable[[str], bool],
        slow_factor: float,
    ) -> None:
        named = {name: each for name, each in network.named_parameters() if each.requires_grad}
        self.parameters = list(named.values())
        groups = [[each for name, each in named.items() if slow(name) == wanted] for wanted in (False, True)]
        self.rates = rate, rate * slow_factor
        self.adam = torch.optim.Adam([{"params": group} for group in groups], betas=betas, fused=True)
        self.network: Any = network  # call this one, which may be DDP's wrapper, in a pass that learns
        if distributed.world_size() > 1:
            # Synchronised batch norm keeps the buffers alike. A broadcast would spoil a pending backward.
            span_ranks(network, True)
            self.network = DistributedDataParallel(network, forward_sync_buffers=False)
            # DDP warns of 1x1 kernels, whose memory is the same with channels first or last.
            warnings.filterwarnings("ignore", "Grad strides do not match")

    def accumulating(self, is_last: bool) -> AbstractContextManager[None]:
        """Surrounds a micro-batch's forward pass. Ranks exchange their gradients only after the last."""
        return nullcontext() if is_last or distributed.world_size() == 1 else self.network.no_sync()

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

    def step(self, rate_scale: float, max_norm: float | None = None) -> None:
        if max_norm is not None:
            nn.utils.clip_grad_norm_(self.parameters, max_norm, foreach=True)
        for group, rate in zip(self.adam.param_groups, self.rates, strict=True):
            group["lr"] = rate * rate_scale
        self.adam.step()
        self.adam.zero_grad()
        refine_spectral_norms(self.network)
