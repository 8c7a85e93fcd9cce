"""The LAMA generator: layout -> object masks -> adapted masks -> picture."""

import math
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from boxpaint.layout_batch import LayoutBatch
from boxpaint.models.adaption import MaskAdaption
from boxpaint.models.masks import ObjectMasks
from boxpaint.nn.basics import act, as_maps, scalar
from boxpaint.nn.boxes import place_masks
from boxpaint.nn.convolutions import Conv, UpConv
from boxpaint.nn.norm import GROUPS, BatchGroupNorm, pixel_shares
from boxpaint.nn.spectral import Linear
from boxpaint.settings import Fraction, Settings
from boxpaint.size import MAX_SIDE, MIN_SIDE, Size

Z = 128  # the length of an image's latent, and of an object's

Width = Annotated[int, Field(gt=0, le=1024, multiple_of=GROUPS)]


class GeneratorSettings(Settings):
    size: Size
    width: Width
    multipliers: Annotated[tuple[Annotated[int, Field(gt=0, le=64)], ...], Field(min_length=2)]
    embedding_width: Width
    mask_width: Width
    mask_blocks: Annotated[int, Field(ge=1, le=5)]
    adaption_width: Width
    adaption_side: Annotated[PositiveInt, Field(le=256)]
    background: bool
    gate_start: Fraction
    noise_start: Annotated[float, Field(gt=0, le=10)]

    @model_validator(mode="after")
    def _blocks_fit_size(self) -> Self:
        if min(self.size) < MIN_SIDE or max(self.size) > MAX_SIDE:
            raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_SIDE} pixels")
        if min(self.size) < 2 ** len(self.multipliers):
            raise ValueError(f"{len(self.multipliers)} multipliers are too many for size {self.size}")
        return self


class Draws(NamedTuple):
    """All that is random in a batch of pictures."""

    image: Tensor  # [B, Z]
    objects: Tensor  # [N, Z], packed
    noise: Tensor  # [B, Generator.noise_length]: every layer's plane, end to end


class Painted(NamedTuple):
    """A generator with a background object adds that object's masks after the O places."""

    images: Tensor  # [B, 3, H, W] from -1 to 1
    raw_masks: Tensor  # [B, O, H, W]
    adapted_masks: Tensor  # [B, O, H, W], not yet divided by their sum
    shares: Tensor  # [B, O, H, W], the adapted masks divided by their sum


class Noise(nn.Module):
    def __init__(self, channels: int, start: float) -> None:
        super().__init__()
        self.strength = nn.Parameter(torch.full((channels, 1, 1), math.log(math.expm1(start))))

    def forward(self, x: Tensor, plane: Tensor) -> Tensor:
        # Channels last on both sides, so that the sum and its gradient read memory in order.
        noise = plane[..., None].to(x.dtype) * F.softplus(self.strength).flatten().to(x.dtype)
        return x + noise.permute(0, 3, 1, 2)


class UpBlock(nn.Module):
    """Doubles the size, less one pixel where the next size is odd (figure S2 of the supplement)."""

    def __init__(self, inputs: int, outputs: int, settings: GeneratorSettings) -> None:
        super().__init__()
        style_width = settings.embedding_width + Z
        self.norm1 = BatchGroupNorm(inputs, style_width, settings.gate_start)
        self.conv1 = UpConv(inputs, outputs, bias=False)
        self.noise1 = Noise(outputs, settings.noise_start)
        self.norm2 = BatchGroupNorm(outputs, style_width, settings.gate_start)
        self.conv2 = Conv(outputs, outputs, bias=False)
        self.noise2 = Noise(outputs, settings.noise_start)
        self.gate = scalar(settings.gate_start)
        self.shortcut = Conv(inputs, outputs, side=1)

    def forward(self, x: Tensor, styles: Tensor, shares: tuple[Tensor, Tensor], planes: Tensor) -> Tensor:
        """`shares` are at the sizes before and after; `planes` [B, 2, H, W] is the noise."""
        height, width = planes.shape[2:]
        h = self.conv1(act(self.norm1(x, styles, shares[0])))[..., :height, :width]
        h = self.conv2(act(self.norm2(self.noise1(h, planes[:, 0]), styles, shares[1])))
        shortcut = F.interpolate(self.shortcut(x), scale_factor=2)[..., :height, :width]
        return shortcut + self.gate * self.noise2(h, planes[:, 1])


class Generator(nn.Module):
    """A pure function of layouts and `Draws`: it draws no random numbers itself."""

    def __init__(self, settings: GeneratorSettings, class_count: int) -> None:
        super().__init__()
        self.settings = settings
        widths = [settings.width * multiplier for multiplier in settings.multipliers]
        self.shapes = [  # (height, width) of each level, smallest first
            (math.ceil(settings.size.height / 2**halvings), math.ceil(settings.size.width / 2**halvings))
            for halvings in reversed(range(len(widths)))
        ]
        self.noise_lengths = [2 * math.prod(shape) for shape in self.shapes[1:]]
        self.noise_length = sum(self.noise_lengths)

        code_width = settings.embedding_width + Z + 2
        self.classes = nn.Parameter(torch.randn(class_count, settings.embedding_width))
        self.background = nn.Parameter(torch.randn(settings.embedding_width)) if settings.background else None
        self.object_masks = ObjectMasks(
            code_width, settings.mask_width, settings.mask_blocks, settings.gate_start
        )
        self.adaption = MaskAdaption(
            code_width, settings.adaption_width, settings.adaption_side, settings.gate_start
        )
        self.style = nn.ModuleList(Linear(Z, Z) for _ in range(3))
        self.start = Linear(Z, widths[0] * math.prod(self.shapes[0]))
        self.blocks = nn.ModuleList(
            UpBlock(inputs, outputs, settings) for inputs, outputs in pairwise(widths)
        )
        self.norm = nn.BatchNorm2d(widths[-1])
        self.to_rgb = Conv(widths[-1], 3)

    def draw(self, layouts: LayoutBatch, random: torch.Generator) -> Draws:
        """Fresh latents and noise, as in training."""
        shapes = (len(layouts), Z), (len(layouts.slots), Z), (len(layouts), self.noise_length)
        return Draws(*(torch.randn(shape, generator=random, device=random.device) for shape in shapes))

    def forward(self, layouts: LayoutBatch, draws: Draws) -> Painted:
        boxes = layouts.pack(layouts.boxes)
        embeddings = F.embedding(layouts.pack(layouts.labels), self.classes)
        codes = torch.cat([embeddings, draws.objects, boxes[:, 2:] - boxes[:, :2]], 1)
        raw = layouts.unpack(place_masks(self.object_masks(codes), boxes, *self.shapes[-1]))
        codes = layouts.unpack(codes)
        if self.background is not None:
            # One more object, the size of the frame, styled by the image's latent. It shows wherever
            # the others let it through.
            batch = len(layouts)
            code = torch.cat([self.background.expand(batch, -1), draws.image, boxes.new_ones(batch, 2)], 1)
            codes = torch.cat([codes, code[:, None]], 1)
            raw = torch.cat([raw, _uncovered(raw)], 1)
        raw = raw.contiguous(memory_format=torch.channels_last)
        adapted = self.adaption(raw, codes)
        shares = [pixel_shares(adapted, shape) for shape in self.shapes]
        images = self._paint(shares, self._styles(codes), draws)
        return Painted(images, raw, adapted, as_maps(shares[-1], self.shapes[-1]))

    def _styles(self, codes: Tensor) -> Tensor:
        embeddings, z, _ = codes.split([self.settings.embedding_width, Z, 2], -1)
        first, second, third = self.style
        return torch.cat([embeddings, third(act(second(act(first(z)))))], -1)

    def _paint(self, shares: list[Tensor], styles: Tensor, draws: Draws) -> Tensor:
        noises = draws.noise.split(self.noise_lengths, 1)
        x = self.start(draws.image).unflatten(1, (-1, *self.shapes[0]))
        x = x.contiguous(memory_format=torch.channels_last)
        for block, shape, block_shares, noise in zip(
            self.blocks, self.shapes[1:], pairwise(shares), noises, strict=True
        ):
            x = block(x, styles, block_shares, noise.unflatten(1, (2, *shape)))
        return self.to_rgb(act(self.norm(x))).tanh()


def _uncovered(masks: Tensor) -> Tensor:
    """The product of 1 - mask over objects, [B, 1, H, W]. `prod`'s gradient would stall a GPU."""
    return (1 - masks.float()).clamp(min=1e-6).log().sum(1, keepdim=True).exp().to(masks.dtype)
