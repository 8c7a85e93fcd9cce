"""diffusers' U-Net, set up to find the picture in a noisy one of a layout."""

import math
import re
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeInt, field_validator
from torch import Tensor, nn

from boxpaint.models.base import FamilySettings
from boxpaint.models.diffusion.conditioning import LayoutEncoder
from boxpaint.models.diffusion.vae import VAE_CHANNELS, VAE_STRIDE
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.runtime.extras import import_extra
from boxpaint.size import MAX_SIDE, MIN_SIDE, Size

_DRAWN_CHANNELS = 16
_COARSEST_SIDE = 8  # the U-Net halves its maps until they have about this side
_TIMESTEPS = 1000  # what diffusers calls a noise level of 1


class DenoiserSettings(FamilySettings):
    width: Annotated[int, Field(ge=8, le=1024, multiple_of=8)] = 32
    # Of `width`, from fine to coarse. Fewer levels take the last ones, and more levels repeat the first.
    multipliers: Annotated[tuple[Annotated[int, Field(ge=1, le=16)], ...], Field(min_length=1)] = (1, 2, 2)
    blocks: Annotated[int, Field(ge=1, le=8)] = 1  # residual blocks a level
    # So many of the coarsest levels have attention. The middle block always has.
    attention_levels: NonNegativeInt = 0
    token_width: Annotated[int, Field(ge=8, le=2048)] = 64
    unshuffle: Annotated[int, Field(ge=1, le=4)] = 2  # the side of the squares that make one cell each
    vae: str | None = None  # the hub's name of a VAE, to work in its latents

    @field_validator("size")
    @classmethod
    def _fits(cls, size: Size) -> Size:
        if min(size) < MIN_SIDE or max(size) > MAX_SIDE:
            raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_SIDE} pixels")
        return size

    @field_validator("vae")
    @classmethod
    def _is_hub_name(cls, vae: str | None) -> str | None:
        """The model file stores this. A path would give the user's folders away, and work nowhere else."""
        if vae is not None and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", vae):
            raise ValueError("must be a name on the Hugging Face hub, such as stabilityai/sd-vae-ft-mse")
        return vae

    @property
    def stride(self) -> int:
        """Pixels along a side of one value of a sample, which is a picture or its VAE's latents."""
        return 1 if self.vae is None else VAE_STRIDE

    @property
    def extent(self) -> tuple[float, float]:
        """The height and width of the picture within a sample."""
        return self.size.height / self.stride, self.size.width / self.stride

    @property
    def shape(self) -> torch.Size:
        """Of a sample, which is padded below and on the right to whole cells."""
        sides = (math.ceil(side / self.unshuffle) * self.unshuffle for side in self.extent)
        return torch.Size([3 if self.vae is None else VAE_CHANNELS, *sides])


class Denoiser(nn.Module):
    """It predicts the clean sample. Noise or velocity would have to pass whole through its narrow layers."""

    def __init__(self, settings: DenoiserSettings, class_count: int) -> None:
        super().__init__()
        self.unshuffle, self.extent = settings.unshuffle, settings.extent
        self.encoder = LayoutEncoder(class_count, settings.token_width, _DRAWN_CHANNELS)
        side = math.sqrt(settings.shape[1:].numel()) / settings.unshuffle
        levels = 1 + max(round(math.log2(side / _COARSEST_SIDE)), 0)
        multipliers = (settings.multipliers[:1] * levels + settings.multipliers)[-levels:]
        widths = [settings.width * each for each in multipliers]
        kinds = ["CrossAttn" if level < settings.attention_levels else "" for level in range(levels)]
        with torch.device("cpu"):  # models load on the meta device, where diffusers' constants must not go
            unet_class = import_extra("diffusers", "diffusion").UNet2DConditionModel
        self.unet = unet_class(
            in_channels=(settings.shape[0] + _DRAWN_CHANNELS) * settings.unshuffle**2,
            out_channels=settings.shape[0] * settings.unshuffle**2,
            down_block_types=[f"{kind}DownBlock2D" for kind in reversed(kinds)],
            up_block_types=[f"{kind}UpBlock2D" for kind in kinds],
            block_out_channels=widths,
            layers_per_block=settings.blocks,
            norm_num_groups=settings.width // 8,
            cross_attention_dim=settings.token_width,
            # In spite of its name, this is the number of heads.
            attention_head_dim=[each // 32 if each % 32 == 0 else 1 for each in widths],
            use_linear_projection=True,
            resnet_time_scale_shift="scale_shift",
            time_embedding_dim=2 * settings.width,
        )
        for name, each in self.unet.named_parameters():  # every residual block starts as the identity
            if name.split(".")[-2] in ("conv2", "proj_out", "conv_out"):
                nn.init.zeros_(each)

    def forward(self, noisy: Tensor, levels: Tensor, layouts: LayoutBatch, given: Tensor) -> Tensor:
        """Denoise samples [B, C, H, W] that are noise to the shares `levels` [B].

        A layout counts only where `given` [B] is true.
        """
        condition = self.encoder(layouts, given, self.extent, noisy.shape[2:])
        cells = F.pixel_unshuffle(torch.cat([noisy, condition.drawing], 1), self.unshuffle)
        clean = self.unet(
            cells.contiguous(memory_format=torch.channels_last),
            levels * _TIMESTEPS,
            condition.tokens,
            encoder_attention_mask=condition.valid,
        ).sample
        return F.pixel_shuffle(clean.float(), self.unshuffle)
