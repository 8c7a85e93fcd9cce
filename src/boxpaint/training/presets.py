"""Presets: whole configurations, worked out from the size, the training split, the device and the ranks."""

import math

import torch

from boxpaint.data.split import Split
from boxpaint.models.diffusion.generator import DiffusionSettings
from boxpaint.models.discriminators.projected import ProjectedSettings
from boxpaint.models.discriminators.resnet import ResNetSettings
from boxpaint.models.lama.generator import LamaSettings
from boxpaint.models.lama.paper import fit_multipliers, paper_generator
from boxpaint.models.patch.generator import PatchSettings
from boxpaint.runtime import distributed
from boxpaint.size import Size, nearest_paper_side
from boxpaint.training.choice import patch_size
from boxpaint.training.config import Config, ValidationSettings
from boxpaint.training.diffusion.objective import FlowSettings
from boxpaint.training.gan.objective import GanSettings


def lama(size: Size | None, split: Split, device: torch.device) -> Config:
    """The recipe of the authors' release."""
    size = size or Size(128, 128)
    batch_size, epochs = 20 * distributed.world_size(), 200
    return Config(
        steps=math.ceil(epochs * 2 * len(split) / batch_size),
        batch_size=batch_size,
        generator=paper_generator(size),
        discriminator=ResNetSettings(),
        objective=GanSettings(
            generator_rate=1e-4,
            discriminator_rate=3e-4,
            betas=(0, 0.999),
            rate_drops=(0.6, 0.8),
            image_weight=0.1,
            object_weight=1,
            pixel_steps=None,
            colour_jitter=0,
            average_half_life=0,
            bfloat16="anywhere",
        ),
    )


def lostgan_v1(size: Size | None, split: Split, device: torch.device) -> Config:
    return lama(size, split, device).changed(
        {
            "generator.family": "lostgan-v1",
            "generator.adaption": "none",
            "generator.mask_blocks": 2,
            "objective.discriminator_rate": 1e-4,
        }
    )


def lostgan_v2(size: Size | None, split: Split, device: torch.device) -> Config:
    return lostgan_v1(size, split, device).changed(
        {"generator.family": "lostgan-v2", "objective.pixel_weight": 1, "objective.perceptual_weight": 1}
    )


def fast(size: Size | None, split: Split, device: torch.device) -> Config:
    """A narrow generator against heads on a frozen network: docs/fast.md has the reasons."""
    on_cpu = device.type == "cpu"
    size = size or (Size(64, 64) if on_cpu else Size(128, 128))
    return Config(
        minutes=10 if on_cpu or nearest_paper_side(size) < 256 else 30,
        colour_start=True,
        batch_size=(8 if on_cpu else 32) * distributed.world_size(),
        generator=LamaSettings(
            size=size,
            width=16 if on_cpu else 32,
            multipliers=fit_multipliers((8, 8, 4, 2, 1) if min(size) < 91 else (8, 8, 4, 2, 1, 1), size),
            embedding_width=64 if on_cpu else 128,
            mask_width=16 if on_cpu else 64,
            mask_blocks=2 if on_cpu else 3,
            adaption_width=16 if on_cpu else 32,
            adaption_side=32 if on_cpu else 64,
            background="under",
            context=True,
            gate_start=0.5,
            noise_start=0.05,
        ),
        discriminator=ProjectedSettings(width=32 if on_cpu else 128, mixing=True, classifier=True),
        objective=GanSettings(
            generator_rate=1e-3,
            discriminator_rate=3e-3,
            betas=(0, 0.99),
            rate_drops=(),
            image_weight=1,
            object_weight=1,
            # Ties each class to its boxes from the start. Without it, the generator may learn to paint a
            # class from the picture's latent, anywhere, and to ignore that class's boxes for good.
            pixel_weight=200,
            pixel_steps=150,
            feature_weight=3,
            moment_weight=1,
            backdrop_weight=10,
            colour_jitter=0.5,
            average_half_life=0.05,
        ),
    )


def patch(size: Size | None, split: Split, device: torch.device) -> Config:
    """Full-size pictures, learned from patches: docs/patch.md has the reasons."""
    return Config(
        minutes=5,
        batch_size=(8 if device.type == "cpu" else 32) * distributed.world_size(),
        mirror=False,  # light, writing and a fixed scene have a left and a right
        generator=PatchSettings(size=size or patch_size(split)),
        discriminator=ProjectedSettings(width=32, classifier=True),
        objective=GanSettings(
            generator_rate=4e-3,
            discriminator_rate=5e-3,
            betas=(0.5, 0.99),
            rate_drops=(),
            rate_decay=0.4,
            gradient_clip=1,
            image_weight=1,
            object_weight=1.5,
            pixel_weight=10,
            pixel_steps=None,
            edge_weight=10,
            feature_weight=30,
            matte_weight=2,
            opacity_weight=50,
            colour_jitter=0,
            average_half_life=0.05,
            bfloat16="anywhere",
        ),
        validation=ValidationSettings(share=0.04, layouts=24),
    )


def diffusion(size: Size | None, split: Split, device: torch.device) -> Config:
    """The large U-Net where there is a GPU to train it, and more pictures than it would just memorise."""
    is_large = device.type == "cuda" and len(split) >= 10_000
    return (diffusion_large if is_large else diffusion_small)(size, split, device)


def diffusion_large(size: Size | None, split: Split, device: torch.device) -> Config:
    """Flow matching with the widths, depth and batch size of LayoutDiffusion at 128 px."""
    return Config(
        steps=300_000,
        batch_size=max(64, distributed.world_size()),
        generator=DiffusionSettings(
            size=size or Size(128, 128),
            width=256,
            multipliers=(1, 1, 2, 3, 4),
            blocks=2,
            attention_levels=3,
            token_width=256,
            unshuffle=1,
            sampling_steps=25,
        ),
        objective=FlowSettings(rate=1e-4, warm_up_steps=1000),
    )


def diffusion_small(size: Size | None, split: Split, device: torch.device) -> Config:
    """Flow matching with a U-Net that a CPU trains in minutes: docs/diffusion.md has the reasons."""
    return Config(
        minutes=10,
        batch_size=(8 if device.type == "cpu" else 32) * distributed.world_size(),
        generator=DiffusionSettings(size=size or Size(64, 64)),
        objective=FlowSettings(),
        validation=ValidationSettings(layouts=32),  # a picture takes many passes
    )
