"""What a family of generators provides. Training, painting and scoring use nothing else of it."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from boxpaint.data.batches import Batch, Batches, WholePictures
from boxpaint.data.pixels import load_pixels
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError
from boxpaint.layout import MAX_OBJECTS
from boxpaint.nn.entropy import WHOLE, pixel_entropy
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.settings import Settings
from boxpaint.size import MIN_SIDE, Size

LATENT_WIDTH = 128  # of the latents that seeds give. A family with narrower ones gets their first values
MOST_STEPS, MOST_GUIDANCE = 1000, 30
_MOST_MASK_VALUES = 2**30


class Capabilities(NamedTuple):
    masks: bool = False  # it gives each object's masks, and honours `Inputs.taint`
    background: bool = False  # a background layer has the share of a pixel that the objects leave
    any_size: bool = False
    inpainting: bool = False
    onnx: bool = False


class Sampler(NamedTuple):
    """How a diffusion model gets from noise to a picture."""

    steps: int
    guidance: float  # the scale of classifier-free guidance; 1 is none


class Inputs(NamedTuple):
    """All that decides a batch of pictures, beside their layouts."""

    image: Tensor  # [B, latent width]
    objects: Tensor  # [N, latent width], packed
    noise: Tensor  # [B, noise length]: every layer's plane, end to end
    taint: float = 0  # how much of an even mask to mix into the raw ones (S2 of the LAMA supplement)
    extra: Any = None  # the family's own, such as known pixels
    size: Size | None = None  # to paint at, if the family paints any size
    sampler: Sampler | None = None  # in place of the family's own, if it has one


class Output(NamedTuple):
    """A generator with a background layer adds that layer's masks after the O places."""

    images: Tensor  # [B, 3, H, W] from -1 to 1
    raw_masks: Tensor | None = None  # [B, O, H, W]
    adapted_masks: Tensor | None = None  # [B, O, H, W], not yet divided by their sum
    shares: Tensor | None = None  # [B, O, H, W]: each object's share of each pixel; smaller in training
    extra: Any = None  # the family's own, for its loss terms


class Edit(NamedTuple):
    """The part of a photograph round some boxes, at the scale that the generator asked for."""

    pixels: Tensor  # [1, 3, H, W] from -1 to 1
    window: Tensor  # [4] where it lies, in fractions of the photograph
    erase: Tensor  # [E, 4] boxes to clear; like the layout's, in fractions of the photograph


class _WithoutDraws(TorchFunctionMode):
    """On the meta device, `randn` imports SymPy, which takes ten times as long as the rest of loading."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.randn and not kwargs:
            return torch.empty(*args)
        return function(*args, **kwargs or {})


class FamilySettings(Settings):
    """A generator's settings, which its model file stores whole."""

    family: str  # its name in `registry.FAMILIES`
    size: Size  # of the pictures that it paints by default

    def build(self, class_count: int) -> "Generator":
        raise NotImplementedError

    def restore(self, class_count: int, weights: Mapping[str, Tensor]) -> "Generator":
        """A generator that takes `weights` over, without the cost of making starting values first."""
        with torch.device("meta"), _WithoutDraws():
            generator = self.build(class_count)
        generator.load_state_dict(weights, assign=True)
        return generator.float()  # leaves integer buffers as they are

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities()

    @property
    def sampler(self) -> Sampler | None:
        """What it paints with by default. None for a family that paints in one pass."""
        return None

    def sampler_with(
        self, steps: int | None, guidance: float | None, current: Sampler | None
    ) -> Sampler | None:
        """`current` with the values that a user gave, once they are known to suit this family."""
        if steps is None and guidance is None:
            return current
        if current is None:
            raise BoxpaintError(
                f"this {self.family} model paints in one pass. Leave out --steps and --guidance, which are "
                "for models trained with --preset diffusion."
            )
        steps = current.steps if steps is None else steps
        guidance = current.guidance if guidance is None else guidance
        if not isinstance(steps, Integral) or not 1 <= steps <= MOST_STEPS:
            raise BoxpaintError(f"--steps is {steps!r}. Give a whole number from 1 to {MOST_STEPS:,}.")
        if not isinstance(guidance, Real) or not 0 <= guidance <= MOST_GUIDANCE:
            raise BoxpaintError(f"--guidance is {guidance!r}. Give from 0 to {MOST_GUIDANCE}; 1 is none.")
        return Sampler(int(steps), float(guidance))

    @property
    def training_size(self) -> Size:
        """Of the pictures in a training batch, which is what discriminators and losses see."""
        return self.size

    def size_for(self, picture: tuple[int, int]) -> Size:
        """The size at which to paint a real picture's layout: in its shape, if `capabilities.any_size`."""
        if not self.capabilities.any_size:
            return self.size
        width, height = Size(*picture).scaled(max(self.size) / max(picture))
        return Size(max(width, MIN_SIDE), max(height, MIN_SIDE))

    def batches(
        self, split: Split, batch_size: int, mirror: bool, seed: int, device: torch.device
    ) -> Batches:
        return WholePictures(split, load_pixels(split, self.size), batch_size, mirror, seed, device)

    def require_batch_fits(self, split: Split, batch_size: int, micro_batches: int) -> None:
        """Refuse now what would fail hours in: each place of the most crowded layout takes a mask."""
        counts = np.minimum(np.diff(split.offsets), split.objects_shown or MAX_OBJECTS)
        largest = _MOST_MASK_VALUES // (int(counts.max()) * math.prod(self.training_size)) * micro_batches
        if batch_size > largest:
            raise BoxpaintError(
                f"{split.files[counts.argmax()]}: its {counts.max():,} boxes at {self.training_size} fit a "
                f"batch of {largest:,} at most, not {batch_size:,}. Lower --size or "
                "--set batch_size, raise --accumulate, or cut it into tiles."
            )


class Generator(nn.Module):
    """A pure function of layouts and `Inputs`.

    Its state dict holds every tensor that it needs, and each one named `classes` has a row a class.
    """

    latent_width = LATENT_WIDTH
    noise_length = 0
    channels = 32  # about how many values a pixel takes at the widest, which sizes batches for painting

    def __init__(self, settings: FamilySettings, class_count: int) -> None:
        super().__init__()
        self.settings, self.class_count = settings, class_count

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, layouts: LayoutBatch, inputs: Inputs) -> Output:
        """The pass that training takes, which gives pictures like those of a batch."""
        raise NotImplementedError

    def paint(self, layouts: LayoutBatch, inputs: Inputs, masks: bool = False) -> Output:
        """Whole pictures, for inference. `raw_masks` and `shares` are needed only if `masks` is set."""
        return self(layouts, inputs)

    def paint_with_entropy(self, layouts: LayoutBatch, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The images of `paint`, and each one's mask entropy [B], for a family with masks."""
        painted = self.paint(layouts, inputs, masks=True)
        assert painted.shares is not None
        shares = ((WHOLE, each) for each in painted.shares[:, : layouts.valid.shape[1]].unbind(1))
        entropy = pixel_entropy(shares, painted.images[:, 0], self.settings.capabilities.background)
        return painted.images, entropy.mean((1, 2))

    def compiled_paint(self, **options: Any) -> Callable[..., Output]:
        """`paint` through torch.compile, with these options."""
        return torch.compile(self.paint, **options)

    def edit_scale(self, photo: Size, sides: NDArray[np.float64]) -> float:
        """For inpainting: the scale, at most 1, at which to edit boxes of these sides [N, 2] in pixels."""
        return 1

    def edit(self, edit: Edit, layouts: LayoutBatch, inputs: Inputs) -> Tensor:
        """For inpainting: the layer that erases and adds objects, as premultiplied RGBA [4, H, W]."""
        raise NotImplementedError

    def separate(self, edit: Edit, layouts: LayoutBatch) -> Tensor:
        """For real objects in the boxes that `edit` erases: what is behind, then their matte [4, H, W]."""
        raise NotImplementedError

    def random_inputs(self, layouts: LayoutBatch, random: torch.Generator) -> Inputs:
        """Latents and noise from the standard normal distribution."""
        shapes = (
            (len(layouts), self.latent_width),
            (len(layouts.slots), self.latent_width),
            (len(layouts), self.noise_length),
        )
        image, objects, noise = (torch.randn(each, generator=random, device=random.device) for each in shapes)
        return Inputs(image, objects, noise)

    def training_inputs(self, batch: Batch, random: torch.Generator) -> Inputs:
        """The inputs of `forward` for a batch. They may depend on its real pictures and its `extra`."""
        return self.random_inputs(batch.layouts, random)

    def fit(self, batches: Batches, fine_tuning: bool) -> None:
        """Fill buffers from the training data, before a new run's first step. Every rank does so."""

    def start_at_colours(self, mean: Tensor, spread: Tensor) -> None:
        """For `colour_start`: paint at first with this mean and standard deviation [3] of the real pixels."""
        raise BoxpaintError(f"family {self.settings.family} has no colour start: --set colour_start=false.")

    def learns_slowly(self, parameter_name: str) -> bool:
        """Whether a parameter takes a tenth of the learning rate."""
        return False

    def copy(self) -> "Generator":
        """The same weights in a plain generator: not compiled, and with batch statistics of its own."""
        weights = {name: each.clone() for name, each in self.state_dict().items()}
        return self.settings.restore(self.class_count, weights)
