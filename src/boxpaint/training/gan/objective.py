"""The GAN objective: hinge losses on pictures and objects (S1.3 of the LAMA supplement), and loss terms."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

import torch
import torch.nn.functional as F
from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from boxpaint.data.batches import Batch, Batches
from boxpaint.errors import unknown_name
from boxpaint.models.base import Generator, Inputs, Output
from boxpaint.models.discriminators.base import Discriminator, DiscriminatorSettings, Logits
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.registry import LOSS_TERMS
from boxpaint.runtime.devices import Bfloat16, compiles_each_shape, mixed_precision
from boxpaint.settings import Fraction
from boxpaint.training.clock import Clock
from boxpaint.training.gan.augment import jitter_colours
from boxpaint.training.gan.losses.base import LossTerm, Pass
from boxpaint.training.objective import Objective, ObjectiveSettings
from boxpaint.training.optim import Optimiser

Beta = Annotated[float, Field(ge=0, lt=1)]


class GanSettings(ObjectiveSettings):
    """Beside these fields, each NAME in `registry.LOSS_TERMS` has a `NAME_weight`, which is 0 by default."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, NonNegativeFloat]
    uses_discriminator: ClassVar[bool] = True

    name: Literal["gan"] = "gan"
    generator_rate: PositiveFloat
    discriminator_rate: PositiveFloat
    betas: tuple[Beta, Beta]
    rate_drops: tuple[Fraction, ...]  # both rates fall to a tenth at each of these shares of the run
    rate_decay: Fraction = 0  # over this last share of the run, both fall linearly to 0
    gradient_clip: PositiveFloat | None = None  # the largest norm of the generator's gradient
    image_weight: NonNegativeFloat
    object_weight: NonNegativeFloat
    class_weight: NonNegativeFloat = 0.5  # of the cross-entropy, if the discriminator has a classifier
    pixel_steps: PositiveInt | None  # the pixel loss fades to 0 over so many steps; None keeps it
    perceptual_network: str = "timm/vgg19.tv_in1k"
    colour_jitter: Fraction
    bfloat16: Bfloat16 = "gpu"  # where to use it, if the hardware has it

    if TYPE_CHECKING:  # type checkers cannot see the weights

        def __init__(self, **settings: Any) -> None: ...

    @model_validator(mode="after")
    def _weigh_every_term(self) -> Self:
        given, known = self.__pydantic_extra__, [f"{name}_weight" for name in LOSS_TERMS]
        for name in given.keys() - set(known):
            if given.pop(name):  # a run opens without a term that it never used
                raise ValueError(unknown_name("setting", name, known))
        given.update({name: given.get(name, 0.0) for name in known})
        return self

    def build(self, generator: Generator, discriminator: DiscriminatorSettings | None = None) -> "Gan":
        assert discriminator is not None
        network = discriminator.build(generator.settings.training_size, generator.class_count)
        return Gan(generator, network.to(generator.device), self)

    def rate_scale(self, progress: float) -> float:
        decay = min((1 - progress) / self.rate_decay, 1) if self.rate_decay else 1
        return decay * 0.1 ** sum(progress >= drop for drop in self.rate_drops)

    def fine_tuning_changes(self) -> dict[str, Any]:
        # A fading pixel loss helps a cold start, but pulls towards blur and would undo what was learned.
        return {"opacity_weight": 0} | ({"pixel_weight": 0} if self.pixel_steps else {})


class _MicroBatch(NamedTuple):
    """With all that is random about learning from it, so that both networks' updates see the same."""

    batch: Batch
    inputs: Inputs
    drawn: dict[str, Any]  # for each loss term
    jitter: Tensor  # a real picture and its generated twin share it, so that their features compare


class Gan(Objective):
    divergence_advice = "lower objective.generator_rate and objective.discriminator_rate"

    def __init__(self, generator: Generator, discriminator: Discriminator, settings: GanSettings) -> None:
        super().__init__(generator, settings)
        self.discriminator, self.settings = discriminator, settings
        self.generator_optimiser = Optimiser(
            generator, settings.generator_rate, settings.betas, generator.learns_slowly, slow_factor=0.1
        )
        self.discriminator_optimiser = Optimiser(
            discriminator,
            settings.discriminator_rate,
            settings.betas,
            slow=lambda name: name.endswith(".gate"),
            slow_factor=0.2,
        )
        self.terms: dict[str, LossTerm] = {
            name: LOSS_TERMS[name](weight, settings, generator).to(generator.device)
            for name in LOSS_TERMS
            if (weight := getattr(settings, f"{name}_weight", 0))
        }
        self._is_compiled = False

    def stateful(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        return super().stateful() | {
            "discriminator": self.discriminator,
            "generator_optimiser": self.generator_optimiser.adam,
            "discriminator_optimiser": self.discriminator_optimiser.adam,
            **{f"{name}_loss": term for name, term in self.terms.items() if term.state_dict()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict({"backdrop_loss": state.get("backdrops")} | state)  # its name in version 1

    def fit(self, batches: Batches) -> None:
        for term in self.terms.values():
            term.fit(batches)

    def compile(self, **options: Any) -> None:
        options |= {"fullgraph": True, "dynamic": False}
        super().compile(**options)
        self.discriminator.compile(**options)
        self.discriminator.encode = torch.compile(self.discriminator.encode, **options)  # type: ignore[method-assign]
        self._is_compiled = True

    def learn(
        self, micro_batches: Sequence[Batch], clock: Clock, random: torch.Generator
    ) -> dict[str, Tensor]:
        """Update the discriminator, then the generator against it."""
        if self._is_compiled:  # or CUDA graphs could take a network's second call for the next step
            torch.compiler.cudagraph_mark_step_begin()
        parts = [self._draw(batch, random) for batch in micro_batches]
        rate_scale = self.settings.rate_scale(clock.progress)
        precision = mixed_precision(self.generator.device, self.settings.bfloat16)
        is_whole = len(parts) == 1  # then one pass of the generator, and of the frozen network, serves both
        log: dict[str, Tensor] = {}

        def backward(network: str, terms: dict[str, Tensor]) -> None:
            total = torch.stack([each.float() for each in terms.values()]).sum()
            (total / len(parts)).backward()
            named = {f"{network}_loss": total} | {f"{network}/{name}": each for name, each in terms.items()}
            log.update({name: log.get(name, 0) + each.detach() / len(parts) for name, each in named.items()})

        for part in parts:
            with precision, self.discriminator_optimiser.accumulating(part is parts[-1]):
                with torch.set_grad_enabled(is_whole):
                    seen = self._generate(part)
                    pairs = zip(seen.real_features, seen.fake_features, strict=True)
                both = [torch.cat([real, fake.detach()]) for real, fake in pairs]
                logits = self.discriminator_optimiser.network(
                    both, self._varying(part.batch.layouts.clipped().twice())
                )
                terms = self._adversarial(logits, _hinge, part.batch.layouts)
            backward("discriminator", terms)
        self.discriminator_optimiser.step(rate_scale)

        for part in parts:
            with (
                precision,
                self.generator_optimiser.accumulating(part is parts[-1]),
                self.discriminator_optimiser.frozen(),
            ):
                seen = seen if is_whole else self._generate(part)
                logits = self.discriminator(seen.fake_features, self._varying(part.batch.layouts.clipped()))
                terms = self._adversarial(logits, torch.neg, part.batch.layouts)
                for name, term in self.terms.items():
                    weight = term.weight_at(clock)
                    terms[name] = (
                        weight * term(seen, part.drawn[name]) if weight else part.jitter.new_zeros(())
                    )
            backward("generator", terms)
        self.generator_optimiser.step(rate_scale, self.settings.gradient_clip)
        return log

    def _draw(self, batch: Batch, random: torch.Generator) -> _MicroBatch:
        if self._is_compiled or compiles_each_shape(self.generator.device):
            batch = batch._replace(layouts=batch.layouts.rounded_up())
        inputs = self.generator.training_inputs(batch, random)
        drawn = {name: term.draw(batch, random) for name, term in self.terms.items()}
        jitter = torch.rand(3, len(batch.images), generator=random, device=random.device)
        return _MicroBatch(batch, inputs, drawn, jitter)

    def _generate(self, part: _MicroBatch) -> Pass:
        def encode(images: Tensor) -> list[Tensor]:
            jittered = jitter_colours(images, self.settings.colour_jitter, part.jitter)
            return self.discriminator.encode(jittered.float().contiguous(memory_format=torch.channels_last))

        def generate(inputs: Inputs, network: nn.Module = self.generator) -> Output:
            return network(self._varying(part.batch.layouts, inputs.objects), inputs)

        output = generate(part.inputs, self.generator_optimiser.network)
        return Pass(part.batch, part.inputs, output, encode, generate)

    def _varying(self, layouts: LayoutBatch, *packed: Tensor) -> LayoutBatch:
        """Tell the compiler which lengths change from step to step, so that it compiles only once."""
        if self._is_compiled:
            for each in layouts.boxes, layouts.labels, layouts.valid:
                torch._dynamo.maybe_mark_dynamic(each, 1)
            for each in layouts.slots, *packed:
                torch._dynamo.maybe_mark_dynamic(each, 0)
        return layouts

    def _adversarial(
        self, logits: Logits, loss: Callable[[Tensor], Tensor], layouts: LayoutBatch
    ) -> dict[str, Tensor]:
        """The weighted terms. `layouts` are those of the first pictures judged: the real ones, if any."""
        images = torch.stack([loss(each.float()).mean() for each in logits.images]).mean()
        in_view = layouts.in_view()  # a patch may cut an object off
        objects = _mean(loss(torch.stack(logits.objects, 1).float()).mean(1), in_view)
        terms = {
            "image": self.settings.image_weight * images,
            "object": self.settings.object_weight * objects,
        }
        if logits.classes is not None:
            labels = layouts.pack(layouts.labels)
            entropies = F.cross_entropy(logits.classes[: len(labels)].float(), labels, reduction="none")
            terms["class"] = self.settings.class_weight * _mean(entropies, in_view)
        return terms


def _hinge(logits: Tensor) -> Tensor:
    """The first half of `logits` is of real pictures, the second of generated ones."""
    real, fake = logits.tensor_split(2)
    return F.relu(1 - real) + F.relu(1 + fake)


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    """0 for a batch with no objects."""
    return (values * counted).sum() / counted.sum().clamp(min=1)
