"""Between pictures and the denoiser's samples, and sampling with classifier-free guidance."""

from collections.abc import Callable
from itertools import islice
from typing import Annotated, Any, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from boxpaint.data.batches import Batches
from boxpaint.models.base import MOST_GUIDANCE, MOST_STEPS, Generator, Inputs, Output, Sampler
from boxpaint.models.diffusion.denoiser import Denoiser, DenoiserSettings
from boxpaint.models.diffusion.noise import starting_noise
from boxpaint.models.diffusion.vae import shared_vae
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.runtime.extras import import_extra

_FITTED_PICTURES = 64
_SPREAD = 0.5  # the standard deviation of clean samples, beside noise of 1
_LEAST_GUIDED = 0.45  # at lower noise levels the layout is settled, and guidance only adds grain
_ROUGH = Sampler(steps=4, guidance=1)


class DiffusionSettings(DenoiserSettings):
    family: Literal["diffusion"] = "diffusion"
    sampling_steps: Annotated[int, Field(ge=1, le=MOST_STEPS)] = 8
    guidance: Annotated[float, Field(ge=0, le=MOST_GUIDANCE)] = 1.5

    def build(self, class_count: int) -> "Diffusion":
        return Diffusion(self, class_count)

    @property
    def sampler(self) -> Sampler:
        return Sampler(self.sampling_steps, self.guidance)


class Diffusion(Generator):
    settings: DiffusionSettings
    mean: Tensor
    scale: Tensor

    def __init__(self, settings: DiffusionSettings, class_count: int) -> None:
        super().__init__(settings, class_count)
        self.denoiser = Denoiser(settings, class_count)
        self.noise_length = settings.shape.numel()
        self.channels = max(4 * settings.width // (settings.unshuffle * settings.stride) ** 2, 8)
        self.register_buffer("mean", torch.zeros(settings.shape[0], 1, 1))
        self.register_buffer("scale", torch.ones(()))

    def fit(self, batches: Batches, fine_tuning: bool) -> None:
        """Standardise the samples, so that a noise level hides as much of pale pictures as of vivid ones."""
        if not fine_tuning:
            images = islice((image for batch in batches for image in batch.images), _FITTED_PICTURES)
            samples = self.encode(torch.stack(list(images)))
            self.mean.copy_(samples.mean((0, 2, 3))[:, None, None])
            self.scale.copy_((samples - self.mean).std().clamp(min=0.05) / _SPREAD)

    @torch.no_grad()
    def encode(self, images: Tensor) -> Tensor:
        """Pictures [B, 3, H, W] as samples [B, *settings.shape]."""
        height, width = (side * self.settings.stride for side in self.settings.shape[1:])
        samples = F.pad(images, (0, width - images.shape[3], 0, height - images.shape[2]), "replicate")
        if self.settings.vae is not None:
            samples = shared_vae(self.settings.vae, self.device).encode(samples).latent_dist.mode()
        return (samples.float() - self.mean) / self.scale

    def decode(self, samples: Tensor) -> Tensor:
        images = samples * self.scale + self.mean
        if self.settings.vae is not None:
            images = shared_vae(self.settings.vae, self.device).decode(images).sample
        return images[..., : self.settings.size.height, : self.settings.size.width].float().clamp(-1, 1)

    def forward(self, layouts: LayoutBatch, inputs: Inputs) -> Output:
        """Rough pictures, for the check on collapse. Training calls the denoiser alone."""
        return self.paint(layouts, inputs._replace(sampler=_ROUGH))

    def paint(self, layouts: LayoutBatch, inputs: Inputs, masks: bool = False) -> Output:
        steps, guidance = inputs.sampler or self.settings.sampler
        scheduler = import_extra("diffusers", "diffusion").FlowMatchEulerDiscreteScheduler()
        scheduler.set_timesteps(sigmas=[1 - step / steps for step in range(steps)])
        samples = starting_noise(layouts, inputs, self.settings.extent, self.settings.shape)
        for timestep, level in zip(scheduler.timesteps, scheduler.sigmas[:-1].tolist(), strict=True):
            clean = self._denoised(samples, level, layouts, guidance if level > _LEAST_GUIDED else 1)
            samples = scheduler.step((samples - clean) / level, timestep, samples).prev_sample
        return Output(self.decode(samples))

    def compiled_paint(self, **options: Any) -> Callable[..., Output]:
        self.denoiser.compile(**options)  # the scheduler runs on the host, and would break the graph
        return self.paint

    def _denoised(self, noisy: Tensor, level: float, layouts: LayoutBatch, guidance: float) -> Tensor:
        """Guidance extrapolates from what the denoiser finds without the layout to what it finds with it."""
        count = len(noisy)
        if guidance != 1:
            noisy, layouts = noisy.repeat(2, 1, 1, 1), layouts.twice()
        given = torch.arange(len(noisy), device=noisy.device) < count
        found = self.denoiser(noisy, noisy.new_full([len(noisy)], level), layouts, given)
        return found if guidance == 1 else found[count:].lerp(found[:count], guidance)
