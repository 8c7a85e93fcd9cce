"""Taking steps and snapshots by the clock, with no I/O. The loop and the benchmarks both train through it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

import torch
from torch import Tensor

from boxpaint.data.batches import Batch, Batches
from boxpaint.inference.model import Model
from boxpaint.models.base import Generator
from boxpaint.runtime import distributed
from boxpaint.runtime.allocator import keep_freed_memory
from boxpaint.runtime.seeds import derive_seed
from boxpaint.training.clock import Clock
from boxpaint.training.collapse import Health, examine
from boxpaint.training.config import Config
from boxpaint.training.fine_tuning import inherit
from boxpaint.training.objective import Objective

_COLOUR_BATCHES, _STATISTICS_BATCHES = 4, 16


def build_objective(
    config: Config,
    classes: list[str],
    device: torch.device,
    source: Model | None = None,
    batches: Batches | None = None,
) -> Objective:
    """New networks, from `source` if there is one. Only a new run gives `batches` to fit them to."""
    if device.type == "cpu":
        keep_freed_memory()
    with torch.random.fork_rng(devices=[]):  # the caller's random stream is left as it was
        torch.default_generator.manual_seed(derive_seed(config.seed, "weights"))
        generator = config.generator.build(len(classes)).to(device)
        if source is not None:
            inherit(generator, classes, source)
        if batches is not None:
            if config.colour_start and source is None:
                real = torch.cat([batch.images for batch in islice(batches, _COLOUR_BATCHES)])
                spread, mean = torch.std_mean(real, (0, 2, 3))
                generator.start_at_colours(mean, spread)
            generator.fit(batches, fine_tuning=source is not None)
        objective = config.objective_for(generator)
        if batches is not None:
            objective.fit(batches)
    return objective


@dataclass
class Trainer:
    config: Config
    batches: Batches
    objective: Objective
    accumulate: int = 1  # the micro-batches that a rank takes its share of a batch in

    def step(self, clock: Clock) -> dict[str, Tensor]:
        rank, classes, micro_batches = distributed.rank(), self.batches.split.classes, []
        random = self._random("step", clock.step, *[rank] * (rank > 0))
        for index in range(rank * self.accumulate, (rank + 1) * self.accumulate):
            images, layouts, extra = self._micro_batch(clock.step, index)
            images, layouts = self.config.curriculum.ease(images, layouts, classes, clock.furthest, random)
            micro_batches.append(Batch(images, layouts, extra))
        return self.objective.step(micro_batches, clock, random)

    def compile(self) -> None:
        """On a single GPU this includes CUDA graphs, which cannot span an exchange between ranks."""
        graphs = self.batches.device.type == "cuda" and distributed.world_size() == 1
        self.objective.compile(mode="reduce-overhead" if graphs else None)

    def snapshot(self) -> Generator:
        return self.objective.snapshot(islice(self._firsts(), _STATISTICS_BATCHES), self._random("snapshot"))

    def health(self, model: Model) -> Health:
        return examine(model.generator, self._firsts(), self._random("health"))

    def _micro_batch(self, step: int, index: int) -> Batch:
        return self.batches.micro_batch(step, index, distributed.world_size() * self.accumulate)

    def _firsts(self) -> Iterator[Batch]:
        """Each step's first micro-batch, which is known to fit in memory."""
        return (self._micro_batch(step, 0) for step in count())

    def _random(self, *purpose: int | str) -> torch.Generator:
        return torch.Generator(self.batches.device).manual_seed(derive_seed(self.config.seed, *purpose))
