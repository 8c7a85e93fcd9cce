"""Flow matching: the denoiser learns to find the picture in a straight blend of it with noise."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from boxpaint.data.batches import Batch
from boxpaint.errors import BoxpaintError
from boxpaint.models.base import Generator
from boxpaint.models.diffusion.generator import Diffusion
from boxpaint.runtime.devices import Bfloat16, compiles_each_shape, mixed_precision
from boxpaint.settings import Fraction
from boxpaint.training.clock import Clock
from boxpaint.training.diffusion.muon import Muon
from boxpaint.training.objective import Objective, ObjectiveSettings
from boxpaint.training.optim import Optimiser

_MUON_FACTOR = 2  # its rate, over Adam's
_NOISE_SPREAD = 1.2  # the standard deviation of the noise level's logit
_LEAST_LEVEL = 0.2  # lower noise levels weigh no more than this one


class FlowSettings(ObjectiveSettings):
    name: Literal["flow"] = "flow"
    average_half_life: Fraction = 0.03
    rate: PositiveFloat = 2e-3
    warm_up_steps: NonNegativeInt = 40
    rate_decay: Fraction = 0.5  # over this last share of the run, the rate falls linearly to 0
    layout_dropout: Fraction = 0.1  # the share of pictures learned without their layout, for guidance
    noise_mean: Annotated[float, Field(ge=-5, le=5)] = 0.5  # of the noise level's logit, which is normal
    bfloat16: Bfloat16 = "anywhere"  # where to use it, if the hardware has it

    def build(self, generator: Generator) -> "Flow":
        if not isinstance(generator, Diffusion):
            raise BoxpaintError(
                f"objective flow cannot train the family {generator.settings.family}. Use --preset diffusion."
            )
        return Flow(generator, self)

    def fine_tuning_changes(self) -> dict[str, Any]:
        return {"rate": self.rate / 4}  # the full rate would soon undo what was learned

    def rate_scale(self, clock: Clock) -> float:
        decay = min((1 - clock.progress) / self.rate_decay, 1) if self.rate_decay else 1
        return decay * min((clock.step + 1) / (self.warm_up_steps + 1), 1)


class Flow(Objective):
    generator: Diffusion
    divergence_advice = "lower objective.rate"

    def __init__(self, generator: Diffusion, settings: FlowSettings) -> None:
        super().__init__(generator, settings)
        self.settings = settings
        self.optimiser = Optimiser(generator.denoiser, settings.rate, (0.9, 0.99), generator.learns_slowly, 1)
        # Muon suits hidden layers. Adam keeps the embeddings, gains, biases, and first and last layers.
        unet = generator.denoiser.unet
        self.muon = Muon(
            [each for name, each in unet.named_parameters() if each.ndim > 1 and "_block" in name]
        )
        self._has_few_shapes = compiles_each_shape(generator.device)

    def stateful(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        return super().stateful() | {"adam": self.optimiser.adam, "muon": self.muon}

    def compile(self, **options: Any) -> None:
        self.generator.denoiser.compile(**options)
        self._has_few_shapes = True

    def learn(
        self, micro_batches: Sequence[Batch], clock: Clock, random: torch.Generator
    ) -> dict[str, Tensor]:
        losses = []
        for batch in micro_batches:
            with self.optimiser.accumulating(batch is micro_batches[-1]):
                loss = self._loss(batch, random) / len(micro_batches)
            loss.backward()
            losses.append(loss.detach())
        nn.utils.clip_grad_norm_(self.optimiser.parameters, 1, foreach=True)
        rate_scale = self.settings.rate_scale(clock)
        self.muon.descend(_MUON_FACTOR * self.settings.rate * rate_scale)
        self.optimiser.step(rate_scale)  # Adam passes over the weights whose gradients Muon has cleared
        return {"flow_loss": torch.stack(losses).sum()}

    def _loss(self, batch: Batch, random: torch.Generator) -> Tensor:
        layouts = batch.layouts.rounded_up() if self._has_few_shapes else batch.layouts
        count, device = len(layouts), random.device
        with mixed_precision(device, self.settings.bfloat16):
            clean = self.generator.encode(batch.images)
            noise = torch.randn(clean.shape, generator=random, device=device)
            logits = torch.randn(count, generator=random, device=device)
            levels = (_NOISE_SPREAD * logits + self.settings.noise_mean).sigmoid()
            given = torch.rand(count, generator=random, device=device) >= self.settings.layout_dropout
            noisy = clean.lerp(noise, levels.view(-1, 1, 1, 1))
            found = self.optimiser.network(noisy, levels, layouts, given)
        # An error in the picture, over the noise level, is the error in the flow's velocity.
        errors = (found - clean).square().mean((1, 2, 3))
        return (errors / levels.clamp(min=_LEAST_LEVEL).square()).mean()
