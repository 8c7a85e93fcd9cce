"""The generator: layout -> object masks -> adapted masks -> picture. LostGAN is a configuration of it."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.models.lama.refinement import MaskRefinement
from boxpaint.models.lama.settings import GeneratorSettings, Z
from boxpaint.nn.adaptions import ADAPTIONS
from boxpaint.nn.adaptions.base import Objects, Plan
from boxpaint.nn.basics import act, as_maps
from boxpaint.nn.batch_norm import BatchNorm
from boxpaint.nn.blocks import UpBlock
from boxpaint.nn.boxes import place_masks
from boxpaint.nn.convolutions import Conv
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.nn.norm import pixel_shares
from boxpaint.nn.object_masks import ObjectMasks
from boxpaint.nn.spectral import Linear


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
    shares: Tensor  # [B, O, H, W]: what the last block used, divided by its sum


class Generator(nn.Module):
    """A pure function of layouts and `Draws`. Each parameter named `classes` has a row a class."""

    def __init__(self, settings: GeneratorSettings, class_count: int) -> None:
        super().__init__()
        self.settings = settings
        style = settings.block_style
        self.slope = style.slope
        widths = [settings.width * multiplier for multiplier in settings.multipliers]
        self.shapes = [  # (height, width) of each level, smallest first
            (math.ceil(settings.size.height / 2**halvings), math.ceil(settings.size.width / 2**halvings))
            for halvings in reversed(range(len(widths)))
        ]
        self.noise_lengths = [2 * math.prod(shape) for shape in self.shapes[1:]]
        self.noise_length = sum(self.noise_lengths)

        embedding_width, grid = settings.embedding_width, (settings.adaption_side,) * 2
        self.classes = nn.Parameter(torch.randn(class_count, embedding_width))
        self.background = (
            None if settings.background == "none" else nn.Parameter(torch.randn(embedding_width))
        )
        has_context = settings.context and self.background is not None
        self.context = Linear(embedding_width, embedding_width) if has_context else None
        self.object_masks = ObjectMasks(settings.code_width, settings.mask_width, settings.mask_blocks, style)
        self.adaption = ADAPTIONS[settings.adaption](
            Plan(settings.code_width, settings.adaption_width, grid, style)
        )
        self.style = nn.ModuleList(Linear(Z, Z) for _ in range(3))
        self.start = Linear(Z, widths[0] * math.prod(self.shapes[0]))
        self.blocks = nn.ModuleList(UpBlock(*pair, embedding_width + Z, style) for pair in pairwise(widths))
        refined_widths = widths[1:-1] if settings.family == "lostgan-v2" else []
        self.refinements = nn.ModuleList(
            MaskRefinement(width, settings.mask_width, class_count) for width in refined_widths
        )
        self.norm = BatchNorm(widths[-1])
        self.to_rgb = Conv(widths[-1], 3)

    @classmethod
    def from_weights(cls, settings: GeneratorSettings, weights: Mapping[str, Tensor]) -> Self:
        """Takes the tensors over, in float32, without the cost of making starting values first."""
        with torch.device("meta"):
            generator = cls(settings, len(weights["classes"]))
        generator.load_state_dict(weights, assign=True)
        return generator.float()

    def copy(self) -> Self:
        """The same weights in a plain generator: not compiled, and with batch statistics of its own."""
        return self.from_weights(
            self.settings, {name: each.clone() for name, each in self.state_dict().items()}
        )

    def draw(self, layouts: LayoutBatch, random: torch.Generator) -> Draws:
        """Fresh latents and noise, as in training."""
        shapes = (len(layouts), Z), (len(layouts.slots), Z), (len(layouts), self.noise_length)
        return Draws(*(torch.randn(shape, generator=random, device=random.device) for shape in shapes))

    def forward(self, layouts: LayoutBatch, draws: Draws, taint: float = 0) -> Painted:
        """`taint` mixes that much of an even mask into the raw ones (S2 of the LAMA supplement)."""
        raw, objects = self._raw_masks(layouts, draws)
        if taint:
            even = objects.valid / objects.valid.sum(1, keepdim=True).clamp(min=1)
            raw = (1 - taint) * raw + taint * even[..., None, None].to(raw.dtype)
        adapted = self.adaption(raw, objects)
        images, shares = self._paint(adapted, self._styles(objects), layouts, draws)
        return Painted(images, raw, adapted, as_maps(shares[..., :-1], self.shapes[-1]))

    def _raw_masks(self, layouts: LayoutBatch, draws: Draws) -> tuple[Tensor, Objects]:
        boxes, valid, count = layouts.pack(layouts.boxes), layouts.valid, draws.objects.shape[0]
        codes = self._codes(F.embedding(layouts.pack(layouts.labels), self.classes), draws.objects, boxes)
        if self.background is not None:
            batch = valid.shape[0]  # len() would fix the batch size in an exported graph
            frames = F.pad(boxes.new_ones(batch, 2), (2, 0))
            embedding = self.background.expand(batch, -1)
            if self.context is not None:
                embedding = embedding + _mean_by_size(
                    self.context(F.embedding(layouts.labels, self.classes)), layouts
                )
            # Reversed, the picture's latent is as good as an independent one, and no more is drawn.
            code = self._codes(embedding, draws.image.flip(1), frames)
            if self.settings.background == "object":  # in the others' pass, for their batch statistics
                codes, boxes = torch.cat([codes, code]), torch.cat([boxes, frames])
        placed = place_masks(self.object_masks(codes), boxes, *self.shapes[-1])
        raw, codes = layouts.unpack(placed[:count]), layouts.unpack(codes[:count])
        if self.background is not None:
            mask = placed[count:] if self.settings.background == "object" else _uncovered(raw)
            raw, codes = torch.cat([raw, mask[:, None]], 1), torch.cat([codes, code[:, None]], 1)
            valid = F.pad(valid, (0, 1), value=True)
        latents = codes.narrow(2, self.settings.embedding_width, Z)
        return raw.contiguous(memory_format=torch.channels_last), Objects(codes, latents, valid)

    def _codes(self, embeddings: Tensor, latents: Tensor, boxes: Tensor) -> Tensor:
        return torch.cat([embeddings, latents, boxes[:, 2:] - boxes[:, :2]], 1)[:, : self.settings.code_width]

    def _styles(self, objects: Objects) -> Tensor:
        first, second, third = self.style
        mapped = third(act(second(act(first(objects.latents), self.slope)), self.slope))
        return torch.cat([objects.codes[..., : self.settings.embedding_width], mapped], 2)

    def _paint(
        self, adapted: Tensor, styles: Tensor, layouts: LayoutBatch, draws: Draws
    ) -> tuple[Tensor, Tensor]:
        x = self.start(draws.image).unflatten(1, (-1, *self.shapes[0]))
        x = x.contiguous(memory_format=torch.channels_last)
        masks, shares = adapted, pixel_shares(adapted, self.shapes[0])
        noises = draws.noise.split(self.noise_lengths, 1)
        for index, (block, shape, noise) in enumerate(zip(self.blocks, self.shapes[1:], noises, strict=True)):
            before, shares = shares, pixel_shares(masks, shape)
            x = block(x, styles, (before, shares), noise.unflatten(1, (2, *shape)))
            if index < len(self.refinements):
                masks = self.refinements[index](x, adapted, layouts)
                shares = pixel_shares(masks, shape)
        return self.to_rgb(act(self.norm(x), self.slope)).tanh(), shares


def _mean_by_size(values: Tensor, layouts: LayoutBatch) -> Tensor:
    """[B, O, D] -> [B, D], with each object weighted by the root of its box's area."""
    width, height = (layouts.boxes[..., 2:] - layouts.boxes[..., :2]).unbind(2)
    weights = ((width * height).sqrt() * layouts.valid)[..., None]
    return (weights * values).sum(1) / (weights.sum(1) + 1e-6)


def _uncovered(masks: Tensor) -> Tensor:
    """The product of 1 - mask over objects, [B, H, W]. `prod`'s gradient would stall a GPU."""
    return (1 - masks.float()).clamp(min=1e-6).log().sum(1).exp().to(masks.dtype)
