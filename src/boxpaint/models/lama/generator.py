"""The generator: layout -> object masks -> adapted masks -> picture. LostGAN is a configuration of it."""

import math
from itertools import pairwise
from typing import Annotated, Literal, Self

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt, field_validator, model_validator
from torch import Tensor, nn

from boxpaint.errors import unknown_name
from boxpaint.models.base import LATENT_WIDTH, Capabilities, FamilySettings, Generator, Inputs, Output
from boxpaint.models.lama.crowds import is_crowd, stand_ins
from boxpaint.models.lama.refinement import MaskRefinement
from boxpaint.models.lama.shapes import Shapes, even_masks, tainted
from boxpaint.nn.adaptions import ADAPTIONS
from boxpaint.nn.adaptions.base import ObjectCodes, Plan
from boxpaint.nn.basics import BlockStyle, act, as_maps, in_parts
from boxpaint.nn.batch_norm import BatchNorm
from boxpaint.nn.blocks import UpBlock
from boxpaint.nn.convolutions import Conv
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.nn.norm import GROUPS, pixel_shares
from boxpaint.nn.object_masks import ObjectMasks
from boxpaint.nn.spectral import Linear
from boxpaint.settings import Fraction
from boxpaint.size import MAX_SIDE, MIN_SIDE

Z = LATENT_WIDTH

Width = Annotated[int, Field(gt=0, le=1024, multiple_of=GROUPS)]
Family = Literal["lama", "lostgan-v1", "lostgan-v2"]


class LamaSettings(FamilySettings):
    family: Family = "lama"
    width: Width
    multipliers: Annotated[tuple[Annotated[int, Field(gt=0, le=64)], ...], Field(min_length=2)]
    embedding_width: Width
    mask_width: Width
    mask_blocks: Annotated[int, Field(ge=1, le=5)]
    adaption: str = "lama"
    adaption_width: Width
    adaption_side: Annotated[PositiveInt, Field(le=256)]
    # One more object, the size of the frame: "under" the others, or an "object" with a mask like theirs.
    background: Literal["none", "under", "object"]
    context: bool = False  # the background's look depends on the classes in the layout
    gate_start: Fraction
    noise_start: Annotated[float, Field(gt=0, le=10)]

    @field_validator("adaption")
    @classmethod
    def _known_adaption(cls, name: str) -> str:
        if name not in ADAPTIONS:
            raise ValueError(unknown_name("adaption", name, ADAPTIONS))
        return name

    @model_validator(mode="after")
    def _blocks_fit_size(self) -> Self:
        if min(self.size) < MIN_SIDE or max(self.size) > MAX_SIDE:
            raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_SIDE} pixels")
        if min(self.size) < 2 ** len(self.multipliers):
            raise ValueError(f"{len(self.multipliers)} multipliers are too many for size {self.size}")
        return self

    def build(self, class_count: int) -> "LamaGenerator":
        return LamaGenerator(self, class_count)

    def ignored(self) -> dict[str, str]:
        return {"context": "a generator.background"} if self.context and self.background == "none" else {}

    @property
    def capabilities(self) -> Capabilities:
        # A ConvLSTM loops over the objects, so no one graph serves any number of them.
        return Capabilities(
            masks=True, background=self.background != "none", onnx=self.adaption != "convlstm"
        )

    @property
    def block_style(self) -> BlockStyle:
        if self.family == "lama":
            return BlockStyle(self.gate_start, self.noise_start)
        return BlockStyle(gate_start=None, noise_start=None, group_norm=False, slope=0)

    @property
    def code_width(self) -> int:
        """An object's class embedding, its latent and, in LAMA, its box's width and height."""
        return self.embedding_width + Z + (2 if self.family == "lama" else 0)


class LamaGenerator(Generator):
    settings: LamaSettings

    def __init__(self, settings: LamaSettings, class_count: int) -> None:
        super().__init__(settings, class_count)
        self.channels = 2 * settings.width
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

    def learns_slowly(self, parameter_name: str) -> bool:
        return parameter_name.endswith(".rho") or parameter_name.startswith("style.")

    @torch.no_grad()
    def start_at_colours(self, mean: Tensor, spread: Tensor) -> None:
        """The last batch norm holds the output's mean and variance, and the layers after it learn slowly.

        A generator that starts far from the data finds a quicker way: one huge blob in one picture of each
        batch, which shifts the statistics for all the rest. The blob then stays for good.
        """
        assert self.to_rgb.bias is not None
        self.to_rgb.bias.copy_(mean.clamp(-0.95, 0.95).atanh())
        self.norm.weight.fill_(spread.mean().clamp(min=0.05))

    def forward(self, layouts: LayoutBatch, inputs: Inputs) -> Output:
        shapes, objects = self._objects(layouts, inputs)
        raw = torch.cat(list(shapes.placed(self.shapes[-1])), 1)
        raw = tainted(raw, even_masks(objects.valid), inputs.taint)
        adapted = self.adaption(raw, objects)
        images, shares = self._synthesise(adapted, self._styles(objects), layouts, inputs)
        return Output(images, raw, adapted, as_maps(shares[..., :-1], self.shapes[-1]))

    def paint(self, layouts: LayoutBatch, inputs: Inputs, masks: bool = False) -> Output:
        if masks or self.refinements or not is_crowd(layouts, self.settings.size, self.adaption):
            return self(layouts, inputs)
        shapes, objects = self._objects(layouts, inputs)
        adapted, styles = stand_ins(
            shapes, objects, self._styles(objects), self.adaption, self.shapes[-1], inputs.taint
        )
        return Output(self._synthesise(adapted, styles, layouts, inputs)[0])

    def _objects(self, layouts: LayoutBatch, inputs: Inputs) -> tuple[Shapes, ObjectCodes]:
        boxes, valid, count = layouts.pack(layouts.boxes), layouts.valid, inputs.objects.shape[0]
        codes = self._codes(F.embedding(layouts.pack(layouts.labels), self.classes), inputs.objects, boxes)
        if self.background is not None:
            batch = valid.shape[0]  # len() would fix the batch size in an exported graph
            frames = F.pad(boxes.new_ones(batch, 2), (2, 0))
            embedding = self.background.expand(batch, -1)
            if self.context is not None:
                embedding = embedding + _mean_by_size(
                    self.context(F.embedding(layouts.labels, self.classes)), layouts
                )
            # Reversed, the picture's latent is as good as an independent one, and no more is drawn.
            code = self._codes(embedding, inputs.image.flip(1), frames)
            if self.settings.background == "object":  # in the others' pass, for their batch statistics
                codes = torch.cat([codes, code])
        masks = self.object_masks(codes) if self.training else in_parts(self.object_masks, codes)
        own = masks[count:] if self.settings.background == "object" else None
        shapes = Shapes(layouts.unpack(masks[:count]), layouts.boxes, self.background is not None, own)
        codes = layouts.unpack(codes[:count])
        if self.background is not None:
            codes, valid = torch.cat([codes, code[:, None]], 1), F.pad(valid, (0, 1), value=True)
        return shapes, ObjectCodes(codes, codes.narrow(2, self.settings.embedding_width, Z), valid)

    def _codes(self, embeddings: Tensor, latents: Tensor, boxes: Tensor) -> Tensor:
        return torch.cat([embeddings, latents, boxes[:, 2:] - boxes[:, :2]], 1)[:, : self.settings.code_width]

    def _styles(self, objects: ObjectCodes) -> Tensor:
        first, second, third = self.style
        mapped = third(act(second(act(first(objects.latents), self.slope)), self.slope))
        return torch.cat([objects.codes[..., : self.settings.embedding_width], mapped], 2)

    def _synthesise(
        self, adapted: Tensor, styles: Tensor, layouts: LayoutBatch, inputs: Inputs
    ) -> tuple[Tensor, Tensor]:
        x = self.start(inputs.image).unflatten(1, (-1, *self.shapes[0]))
        x = x.contiguous(memory_format=torch.channels_last)
        masks, shares = adapted, pixel_shares(adapted, self.shapes[0])
        noises = inputs.noise.split(self.noise_lengths, 1)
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
