"""What the loop needs of a way of learning."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from boxpaint.data.batches import Batch
from boxpaint.models.lama.generator import Generator
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.training.clock import Clock


class Objective(Protocol):
    """Owns the networks and their optimisers. It does no I/O, and draws only from `random`."""

    def step(self, parts: Sequence[Batch], clock: Clock, random: torch.Generator) -> dict[str, Tensor]:
        """Learn from one batch, a part at a time. Returns named losses, still on the device."""

    def snapshot(self, layouts: Iterable[LayoutBatch], random: torch.Generator) -> Generator:
        """A copy of the generator to paint with. Training goes on exactly as if it had not been taken."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
