"""The adversarial objective: hinge losses on pictures and on objects (S1.3 of the LAMA supplement)."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from boxpaint.data.batches import Batch
from boxpaint.models.discriminators.base import Discriminator, Verdict
from boxpaint.models.discriminators.frozen import FrozenFeatures
from boxpaint.models.lama.generator import Draws, Generator, Painted
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.runtime import distributed
from boxpaint.runtime.devices import Bfloat16, mixed_precision
from boxpaint.runtime.replay import Replayed
from boxpaint.settings import Fraction, Settings
from boxpaint.training.clock import Clock
from boxpaint.training.ema import Average
from boxpaint.training.gan.augment import jitter_colours
from boxpaint.training.gan.backdrops import Backdrops
from boxpaint.training.gan.matching import feature_distance, moment_distance
from boxpaint.training.gan.variety import sameness
from boxpaint.training.optim import Learner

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
    feature_weight: NonNegativeFloat = 0  # these two are in `matching`
    moment_weight: NonNegativeFloat = 0
    backdrop_weight: NonNegativeFloat = 0  # see `backdrops`
    class_weight: NonNegativeFloat = 0.5  # of the cross-entropy, if the discriminator has a classifier
    colour_jitter: Fraction
    average_half_life: Fraction  # as a share of the steps so far; 0 keeps the last weights
    bfloat16: Bfloat16 = "gpu"  # where to use it, if the hardware has it

    def pixel_weight_at(self, step: int) -> float:
        return self.pixel_weight * (1 if self.pixel_steps is None else max(1 - step / self.pixel_steps, 0))


class _Part(NamedTuple):
    """Some of a batch, with all that is random about learning from it."""

    images: Tensor
    layouts: LayoutBatch
    draws: Draws
    other_objects: Tensor | None  # a second draw of the objects' latents, for the variety penalty
    jitter: Tensor  # a real picture and its generated twin share it, so that their features compare


class Adversarial:
    def __init__(
        self, generator: Generator, discriminator: Discriminator, settings: AdversarialSettings
    ) -> None:
        self.generator, self.discriminator, self.settings = generator, discriminator, settings
        device = generator.classes.device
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
        self.backdrops = Backdrops().to(device) if settings.backdrop_weight else None
        self.perceptual = None
        if settings.perceptual_weight:
            hint = "Name a folder or another timm network with --set objective.perceptual_network=NAME."
            self.perceptual = FrozenFeatures(
                settings.perceptual_network, 5, generator.settings.size, hint
            ).to(device)
        self.average = Average(generator, settings.average_half_life) if settings.average_half_life else None
        self._replayed: Callable[..., dict[str, Tensor]] | None = None
        self._is_compiled = False

    def replay(self) -> None:
        """On a single GPU, take steps as CUDA graphs."""
        if self.generator.classes.is_cuda and distributed.world_size() == 1:
            self._replayed = Replayed(self._learn, self.generator.classes.device)

    def compile(self, backend: Any = "inductor") -> None:
        """Fuse the networks' operations, and `replay`. The next step then takes minutes."""
        options: dict[str, Any] = {"backend": backend, "fullgraph": True, "dynamic": False}
        self.generator.compile(**options)
        self.discriminator.compile(**options)
        self.discriminator.encode = torch.compile(self.discriminator.encode, **options)  # type: ignore[method-assign]
        self._is_compiled = True
        self.replay()

    def step(self, parts: Sequence[Batch], clock: Clock, random: torch.Generator) -> dict[str, Tensor]:
        drawn = [self._draw(images, layouts, random) for images, layouts in parts]
        rate_scale = 0.1 ** sum(clock.progress >= drop for drop in self.settings.rate_drops)
        weight = self.settings.pixel_weight_at(clock.step)
        pixel_weight = drawn[0].images.new_full((), weight) if weight else None  # a graph's input
        losses = (self._replayed or self._learn)(drawn, rate_scale, pixel_weight)
        if self.average is not None:
            self.average.update(clock.step + 1)
        return losses

    def _draw(self, images: Tensor, layouts: LayoutBatch, random: torch.Generator) -> _Part:
        if self._replayed or self._is_compiled:
            layouts = layouts.rounded_up()
        draws = self.generator.draw(layouts, random)
        other = self.generator.draw(layouts, random).objects if self.settings.variety_weight else None
        jitter = torch.rand(3, len(images), generator=random, device=random.device)
        return _Part(images, layouts, draws, other, jitter)

    def _learn(self, parts: list[_Part], rate_scale: float, pixel_weight: Tensor | None) -> dict[str, Tensor]:
        """Update the discriminator, then the generator against it."""
        painter, critic, device = self.generator_learner, self.discriminator_learner, parts[0].images.device
        is_whole = len(parts) == 1  # then one pass of the generator, and of the frozen network, serves both
        losses = {name: torch.zeros((), device=device) for name in ("discriminator_loss", "generator_loss")}

        def gather(name: str, loss: Tensor) -> None:
            (loss / len(parts)).backward()
            losses[name] += loss.detach() / len(parts)

        for part in parts:
            with mixed_precision(device, self.settings.bfloat16), critic.gathering(part is parts[-1]):
                with torch.set_grad_enabled(is_whole):
                    painted, fake = self._paint(part)
                real = self._encode(part.images, part)
                both = [torch.cat([one, other.detach()]) for one, other in zip(real, fake, strict=True)]
                verdict = critic.learning(both, self._varying(part.layouts.twice()))
                loss = self._loss(verdict, _hinge, part.layouts)
            gather("discriminator_loss", loss)
        critic.descend(rate_scale)

        for part in parts:
            with (
                mixed_precision(device, self.settings.bfloat16),
                painter.gathering(part is parts[-1]),
                critic.frozen(),
            ):
                if not is_whole:
                    (painted, fake), real = self._paint(part), self._encode(part.images, part)
                verdict = self.discriminator(fake, self._varying(part.layouts))
                loss = self._loss(verdict, torch.neg, part.layouts) + self._matching(fake, real)
                loss = loss + self._penalties(part, painted, pixel_weight)
            gather("generator_loss", loss)
        painter.descend(rate_scale)
        return losses

    def _paint(self, part: _Part) -> tuple[Painted, list[Tensor]]:
        painted = self.generator_learner.learning(self._varying(part.layouts, part.draws.objects), part.draws)
        return painted, self._encode(painted.images, part)

    def _encode(self, images: Tensor, part: _Part) -> list[Tensor]:
        jittered = jitter_colours(images, self.settings.colour_jitter, part.jitter)
        return self.discriminator.encode(jittered.float().contiguous(memory_format=torch.channels_last))

    def _varying(self, layouts: LayoutBatch, *packed: Tensor) -> LayoutBatch:
        """Tell the compiler which lengths change from step to step, so that it compiles only once."""
        if self._is_compiled:
            for each in layouts.boxes, layouts.labels, layouts.valid:
                torch._dynamo.maybe_mark_dynamic(each, 1)
            for each in layouts.slots, *packed:
                torch._dynamo.maybe_mark_dynamic(each, 0)
        return layouts

    def _penalties(self, part: _Part, painted: Painted, pixel_weight: Tensor | None) -> Tensor | float:
        """What the generator pays beside the discriminator's verdict."""
        total: Tensor | float = 0.0
        if pixel_weight is not None:
            total = pixel_weight * F.l1_loss(painted.images.float(), part.images)
        if self.perceptual is not None:
            each_map = list(map(F.l1_loss, self.perceptual(painted.images), self.perceptual(part.images)))
            total = total + self.settings.perceptual_weight * torch.stack(each_map).mean()
        if self.backdrops is not None:
            missed = self.backdrops.missed(painted.images, part.layouts.boxes, part.draws.image)
            total = total + self.settings.backdrop_weight * missed
        if part.other_objects is not None:
            with torch.no_grad():  # the two draws are alike, so the gradient through one is enough
                layouts = self._varying(part.layouts, part.other_objects)
                other = self.generator(layouts, part.draws._replace(objects=part.other_objects)).images
            total = total + self.settings.variety_weight * sameness(painted, other, part.layouts)
        return total

    def _matching(self, fake: list[Tensor], real: list[Tensor]) -> Tensor | float:
        distances = {
            feature_distance: self.settings.feature_weight,
            moment_distance: self.settings.moment_weight,
        }
        return sum(
            weight * torch.stack(list(map(distance, fake, real))).mean()
            for distance, weight in distances.items()
            if weight
        )

    def _loss(self, verdict: Verdict, penalty: Callable[[Tensor], Tensor], layouts: LayoutBatch) -> Tensor:
        """`layouts` are those of the first pictures judged: the real ones, if there are any."""
        images = torch.stack([penalty(scores.float()).mean() for scores in verdict.images]).mean()
        loss = self.settings.image_weight * images
        loss = loss + self.settings.object_weight * _mean(penalty(torch.stack(verdict.objects, 1).float()))
        if verdict.classes is not None:
            labels = layouts.pack(layouts.labels)
            misnamed = F.cross_entropy(verdict.classes[: len(labels)].float(), labels, reduction="none")
            loss = loss + self.settings.class_weight * _mean(misnamed)
        return loss

    def snapshot(self, layouts: Iterable[LayoutBatch], random: torch.Generator) -> Generator:
        if self.average is None:
            return self.generator.copy()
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
            **({} if self.backdrops is None else {"backdrops": self.backdrops}),
        }


def _hinge(scores: Tensor) -> Tensor:
    """The first half of `scores` is of real pictures, the second of generated ones."""
    real, fake = scores.tensor_split(2)
    return F.relu(1 - real) + F.relu(1 + fake)


def _mean(values: Tensor) -> Tensor:
    """0 for a batch with no objects."""
    return values.sum() / max(values.numel(), 1)
