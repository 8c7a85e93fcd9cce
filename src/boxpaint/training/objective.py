"""What the loop needs of a way of learning."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from boxpaint.data.batches import Batch, Batches
from boxpaint.models.base import Generator
from boxpaint.settings import Fraction, Settings
from boxpaint.training.clock import Clock
from boxpaint.training.ema import EMA


class ObjectiveSettings(Settings):
    name: str  # in `registry.OBJECTIVES`
    average_half_life: Fraction = 0  # of the EMA, as a share of the steps so far; 0 keeps the last weights
    uses_discriminator: ClassVar[bool] = False  # if so, `build` gets its settings after the generator

    def build(self, generator: Generator) -> "Objective":
        """`generator` is on its device, and torch's own random stream is seeded for new networks."""
        raise NotImplementedError

    def fine_tuning_changes(self) -> dict[str, Any]:
        """The settings that differ when a run starts from a trained model."""
        return {}


class Objective:
    """Owns the networks and their optimisers. It does no I/O, and draws only from the `random` given."""

    divergence_advice = "lower the learning rate"

    def __init__(self, generator: Generator, settings: ObjectiveSettings) -> None:
        self.generator = generator
        self.ema = EMA(generator, settings.average_half_life) if settings.average_half_life else None

    def learn(
        self, micro_batches: Sequence[Batch], clock: Clock, random: torch.Generator
    ) -> dict[str, Tensor]:
        """Update the networks once. Returns scalar losses, on the device, under the same names every step."""
        raise NotImplementedError

    def stateful(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        """All that resuming restores, by name. A subclass adds its optimisers and its other networks."""
        return {"generator": self.generator} | ({} if self.ema is None else {"average": self.ema})

    def fit(self, batches: Batches) -> None:
        """Take statistics of the training data, before a new run's first step."""

    def compile(self, **options: Any) -> None:
        """Apply torch.compile, with these options. The next step then takes minutes."""
        self.generator.compile(**options)

    def step(
        self, micro_batches: Sequence[Batch], clock: Clock, random: torch.Generator
    ) -> dict[str, Tensor]:
        losses = self.learn(micro_batches, clock, random)
        if self.ema is not None:
            self.ema.update(clock.step + 1)
        return losses

    def snapshot(self, batches: Iterable[Batch], random: torch.Generator) -> Generator:
        """A copy of the generator to paint with. Training goes on exactly as if it had not been taken."""
        if self.ema is None:
            return self.generator.copy()
        return self.ema.recalibrated(self.generator, batches, random)

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.stateful().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self.stateful().items():
            part.load_state_dict(state[name])
