"""The adversarial objective: hinge losses on pictures and on objects (S1.3 of the LAMA supplement)."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from boxpaint.data.batches import Batch
from boxpaint.devices import mixed_precision
from boxpaint.layout_batch import LayoutBatch
from boxpaint.models.discriminator import Discriminator, Verdict
from boxpaint.models.frozen import FrozenFeatures
from boxpaint.models.generator import Generator
from boxpaint.nn.spectral import refine_spectral_norms
from boxpaint.settings import Fraction, Settings
from boxpaint.training.augment import jitter_colours
from boxpaint.training.averaging import Average
from boxpaint.training.clock import Clock
from boxpaint.training.variety import sameness

Beta = Annotated[float, Field(ge=0, lt=1)]


class AdversarialSettings(Settings):
    generator_rate: PositiveFloat
    discriminator_rate: PositiveFloat
    betas: tuple[Beta, Beta]
    rate_drops: tuple[Fraction, ...]  # both rates fall to a tenth at each of these shares of the run
    image_weight: NonNegativeFloat
    object_weight: NonNegativeFloat
    pixel_weight: NonNegativeFloat  # of the L1 distance to the real picture that has the same layout
    pixel_steps: PositiveInt | None  # that weight falls to 0 over so many steps; None keeps it
    perceptual_weight: NonNegativeFloat = 0  # of the same distance between a frozen network's feature maps
    perceptual_network: str = "timm/vgg19.tv_in1k"
    variety_weight: NonNegativeFloat = 0  # of the penalty on objects that ignore their latents
    colour_jitter: Fraction
    average_half_life: Fraction  # as a share of the steps so far; 0 keeps the last weights

    def pixel_weight_at(self, step: int) -> float:
        return self.pixel_weight * (1 if self.pixel_steps is None else max(1 - step / self.pixel_steps, 0))


class Learner:
    """A network's optimiser. Parameters whose names are `slow` learn at `slow_factor` of the rate."""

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

    def descend(self, loss: Tensor, rate_scale: float) -> None:
        for group, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = rate * rate_scale
        loss.backward(inputs=self.parameters)  # so the other network's weight gradients are never computed
        self.optimiser.step()
        self.optimiser.zero_grad()
        refine_spectral_norms(self.network)


class Adversarial:
    def __init__(
        self, generator: Generator, discriminator: Discriminator, settings: AdversarialSettings
    ) -> None:
        self.generator, self.discriminator, self.settings = generator, discriminator, settings
        self.generator_learner = Learner(
            generator,
            settings.generator_rate,
            settings.betas,
            slow=lambda name: name.endswith(".rho") or name.startswith("style."),
            slow_factor=0.1,
        )
        self.discriminator_learner = Learner(
            discriminator,
            settings.discriminator_rate,
            settings.betas,
            slow=lambda name: name.endswith(".gate"),
            slow_factor=0.2,
        )
        self.perceptual = None
        if settings.perceptual_weight:
            way_out = "Name a folder or another timm network with --set objective.perceptual_network=NAME."
            self.perceptual = FrozenFeatures(
                settings.perceptual_network, 5, generator.settings.size, way_out
            ).to(generator.classes.device)
        self.average = Average(generator, settings.average_half_life) if settings.average_half_life else None

    def step(self, batch: Batch, clock: Clock, random: torch.Generator) -> dict[str, Tensor]:
        images, layouts = batch
        rate_scale = 0.1 ** sum(clock.progress >= drop for drop in self.settings.rate_drops)

        def encode(pictures: Tensor) -> list[Tensor]:
            return self.discriminator.encode(jitter_colours(pictures, self.settings.colour_jitter, random))

        with mixed_precision(images.device):
            # One pass of the generator, and of the frozen network, serves both updates.
            draws = self.generator.draw(layouts, random)
            painted = self.generator(layouts, draws)
            fake = encode(painted.images)
            both = [torch.cat([one, other.detach()]) for one, other in zip(encode(images), fake, strict=True)]
            discriminator_loss = self._loss(self.discriminator(both, layouts.twice()), _hinge)
        self.discriminator_learner.descend(discriminator_loss, rate_scale)

        with mixed_precision(images.device):
            generator_loss = self._loss(self.discriminator(fake, layouts), torch.neg)
            generator_loss = generator_loss + self._distance(painted.images, images, clock)
            if weight := self.settings.variety_weight:
                generator_loss = generator_loss + weight * sameness(
                    self.generator, layouts, draws, painted, random
                )
        self.generator_learner.descend(generator_loss, rate_scale)

        if self.average is not None:
            self.average.update(self.generator, clock.step + 1)
        return {"discriminator_loss": discriminator_loss.detach(), "generator_loss": generator_loss.detach()}

    def _distance(self, painted: Tensor, real: Tensor, clock: Clock) -> Tensor | float:
        """The weighted distance of each picture from the real one that has its layout."""
        distance: Tensor | float = 0.0
        if weight := self.settings.pixel_weight_at(clock.step):
            distance = weight * F.l1_loss(painted.float(), real)
        if self.perceptual is not None:
            each_map = list(map(F.l1_loss, self.perceptual(painted), self.perceptual(real)))
            distance = distance + self.settings.perceptual_weight * torch.stack(each_map).mean()
        return distance

    def _loss(self, verdict: Verdict, penalty: Callable[[Tensor], Tensor]) -> Tensor:
        def mean(heads: list[Tensor]) -> Tensor:
            penalties = [penalty(scores.float()) for scores in heads]
            return torch.stack([each.sum() / max(each.numel(), 1) for each in penalties]).mean()  # N may be 0

        images, objects = mean(verdict.images), mean(verdict.objects)
        return self.settings.image_weight * images + self.settings.object_weight * objects

    def snapshot(self, layouts: Iterable[LayoutBatch], random: torch.Generator) -> Generator:
        if self.average is None:
            return deepcopy(self.generator)
        return self.average.generator_like(self.generator, layouts, random)

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def _parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        return {
            "generator": self.generator,
            "discriminator": self.discriminator,
            "generator_optimiser": self.generator_learner.optimiser,
            "discriminator_optimiser": self.discriminator_learner.optimiser,
            **({} if self.average is None else {"average": self.average}),
        }


def _hinge(scores: Tensor) -> Tensor:
    """The first half of `scores` is of real pictures, the second of generated ones."""
    real, fake = scores.tensor_split(2)
    return F.relu(1 - real) + F.relu(1 + fake)
