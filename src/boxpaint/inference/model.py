"""A trained model, and painting with it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from pydantic import ValidationError
from torch import Tensor

from boxpaint.data.images import as_upright_rgb, open_rgb
from boxpaint.drawing import png_bytes
from boxpaint.errors import BoxpaintError, explain, unknown_name
from boxpaint.inference.card import Card
from boxpaint.inference.file import Header, find_model, model_bytes, read_model
from boxpaint.inference.inpainting import Region, clusters, paint_region
from boxpaint.inference.latents import Latents, inputs_for, noise_for, with_seeds
from boxpaint.inference.summary import Summary
from boxpaint.layout import Box, Layout
from boxpaint.models.base import Capabilities, Generator, Inputs
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.nn.spectral import fold_for_inference
from boxpaint.runtime.allocator import keep_some_freed_memory
from boxpaint.runtime.devices import (
    DeviceLike,
    choose_device,
    choose_precision,
    compiles_each_shape,
    full_float32,
    mixed_precision,
    out_of_memory_advice,
    upload,
)
from boxpaint.runtime.files import StrPath, write_whole
from boxpaint.size import MAX_CANVAS_SIDE, Size, SizeLike, parse_size

# Values in a batch's largest tensors: enough that a CPU seldom waits for weights, or what fills a small GPU.
_BATCH_VALUES = {"cpu": 2**24, "accelerator": 2**26}
_MOST_MASK_VALUES = 2**29

Masks = bool | Literal["entropy"]


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    layout: Layout  # with every seed filled in
    raw_masks: NDArray[np.float32] | None = None  # [O, H, W]: each object's shape, placed in its box
    adapted_masks: NDArray[np.float32] | None = None  # [O, H, W]: each object's share of each pixel
    mask_entropy: float | None = None  # the pixel mean of -sum m ln m over those shares and the background's

    def _repr_png_(self) -> bytes:
        return png_bytes(self.image)


class Model:
    """A generator with its class names. It takes the generator over and folds it for inference."""

    def __init__(
        self,
        generator: Generator,
        classes: Sequence[str],
        class_ids: Mapping[str, int],
        examples: Sequence[Layout] = (),
        held_out: Sequence[str] | None = None,
        yolo_names: Sequence[str] = (),
        card: Card | None = None,
        precision: str = "float32",
    ) -> None:
        keep_some_freed_memory()
        fold_for_inference(generator)
        self.generator = generator
        self.precision = choose_precision(precision, generator.device)
        self.classes = list(classes)
        self.class_ids = dict(class_ids)  # the ids that the training data used, where it had any
        self.examples = list(examples)  # a few layouts like those that it was trained on
        # Digests of the pictures that training kept for validation; None where that is not recorded.
        self.held_out = None if held_out is None else list(held_out)
        self.yolo_names = list(yolo_names)  # the training data's classes, in the order of its YOLO export
        self.card = card  # how it was trained; None where that is not recorded
        self.sampler = generator.settings.sampler  # a diffusion model's steps and guidance; None for others
        self._class_indices = {name: index for index, name in enumerate(classes)}
        self._paint = generator.paint

    def __repr__(self) -> str:
        return f"<Model: {self.family} at {self.size}, {len(self.classes):,} classes>"

    def _repr_html_(self) -> str:
        return Summary(self.generator, self.classes, self.card).as_html()

    @property
    def size(self) -> Size:
        return self.generator.settings.size

    @property
    def device(self) -> torch.device:
        return self.generator.device

    @property
    def family(self) -> str:
        return self.generator.settings.family

    @property
    def capabilities(self) -> Capabilities:
        return self.generator.settings.capabilities

    def weights(self) -> dict[str, Tensor]:
        """The generator's parameters and buffers by name, on the CPU."""
        return {name: each.cpu() for name, each in self.generator.state_dict().items()}

    def compile(self, **options: Any) -> None:
        """Paint through torch.compile, and on a GPU as CUDA graphs. The first pictures then take minutes.

        Args:
            options: keywords of `torch.compile`.
        """
        mode: dict[str, Any] = {"mode": "reduce-overhead"} if self.device.type == "cuda" else {}
        self._paint = self.generator.compiled_paint(**mode | options)

    def with_sampler(self, steps: int | None = None, guidance: float | None = None) -> "Model":
        """The same diffusion model, painting with other settings. The weights are shared.

        Args:
            steps: how many times to denoise. Time grows in proportion. Default: as it is.
            guidance: how far to push pictures towards their layout; 1 is not at all. Default: as it is.

        Returns:
            A model to paint with, score or synthesize from. Its file keeps the settings of its training.
        """
        model = copy(self)
        model.sampler = self.generator.settings.sampler_with(steps, guidance, self.sampler)
        return model

    def save(self, path: StrPath) -> None:
        """Write the model file.

        Args:
            path: where to, usually ending in `.safetensors`. A file that is there is replaced.
        """
        write_whole(Path(path).expanduser(), self.to_bytes())

    def to_bytes(self) -> bytes:
        """The content of the model file."""
        header = Header(
            generator=self.generator.settings,
            classes=self.classes,
            class_ids=self.class_ids,
            examples=self.examples,
            held_out=self.held_out,
            yolo_names=self.yolo_names,
            card=self.card,
        )
        return model_bytes(header, self.generator)

    def generate(
        self,
        layouts: Sequence[Layout],
        seed: int = 0,
        latents: Latents | None = None,
        size: SizeLike | None = None,
        steps: int | None = None,
        guidance: float | None = None,
    ) -> list[Image.Image]:
        """Paint a picture for each layout.

        Args:
            layouts: what to paint.
            seed: stands in for the seeds that layouts and objects do not carry.
            latents: values to use in place of those that the seeds give.
            size: `(1024, 686)` or `"1024x686"`, if `capabilities.any_size`. Default: `self.size`.
            steps, guidance: for a diffusion model, as for `with_sampler`.

        Returns:
            RGB images.
        """
        pictures = self.with_sampler(steps, guidance).paint(layouts, seed, latents, size=size)
        return [picture.image for picture in pictures]

    def paint(
        self,
        layouts: Sequence[Layout],
        seed: int = 0,
        latents: Latents | None = None,
        masks: Masks = False,
        size: SizeLike | None = None,
        shapes: Iterable[tuple[int, int]] | None = None,
    ) -> Iterator[Picture]:
        """As `generate`, but with one batch in memory at a time.

        Args:
            layouts, seed, latents, size: as for `generate`.
            masks: also give each object's masks, which needs `capabilities.masks`. With `"entropy"`, give
                only their entropy, which takes far less memory in a large picture.
            shapes: in place of `size`, a real picture's size for each layout, to paint at `size_for` it.

        Returns:
            Each picture with its layout, in which every seed is filled in.
        """
        self.check(layouts)
        seeded = [with_seeds(layout, seed, position) for position, layout in enumerate(layouts)]
        given = (latents or Latents()).checked(seeded)
        if (masks or given.taint) and not self.capabilities.masks:
            raise BoxpaintError(f"a model of the family {self.family} has no masks to give or to taint.")
        if any(layout.erase for layout in layouts):
            raise BoxpaintError(
                "a layout with `erase` edits a photograph. Give one with --onto, or to `inpaint`."
            )
        canvases = [self.canvas(size)] * len(layouts) if shapes is None else list(map(self.size_for, shapes))
        has_planes = masks and masks != "entropy" and self.capabilities.any_size
        for layout, canvas in zip(layouts, canvases, strict=True):
            count = len(layout.objects)
            if has_planes and count * math.prod(canvas) > _MOST_MASK_VALUES:
                raise BoxpaintError(
                    f"the masks of {count:,} objects at {canvas} are too large. Lower --size."
                )
        return chain.from_iterable(
            self._paint_batch(
                seeded[part],
                inputs_for(seeded, part, self.generator.noise_length, given)._replace(
                    size=canvases[part.start]
                ),
                masks,
            )
            for part in self._batches(seeded, canvases)
        )

    def size_for(self, picture: tuple[int, int]) -> Size:
        """The size at which to paint a real picture's layout: in its shape, if `capabilities.any_size`."""
        return self.generator.settings.size_for(picture)

    def canvas(self, size: SizeLike | None) -> Size:
        """The size to paint at, once it is known that this model can."""
        canvas = self.size if size is None else parse_size(size, MAX_CANVAS_SIDE)
        if canvas != self.size and not self.capabilities.any_size:
            raise BoxpaintError(
                f"this {self.family} model paints only at {self.size}. Leave out --size, or train with "
                "--preset patch."
            )
        return canvas

    def inpaint(
        self,
        photo: Image.Image | StrPath,
        layout: Layout | None = None,
        erase: Sequence[Box] = (),
        seed: int = 0,
    ) -> Image.Image:
        """Add objects to a photograph, and clear boxes from it. This needs `capabilities.inpainting`.

        Args:
            photo: a picture or its file, of any size. It is not changed.
            layout: the objects to add, in fractions of the upright photograph. Its own `erase` counts too.
            erase: boxes to clear, before the objects are added.
            seed: stands in for the seeds that the layout and its objects do not carry.

        Returns:
            An upright RGB copy. Pixels more than 8 from every box are exactly as they were.
        """
        edited = (
            as_upright_rgb(photo) if isinstance(photo, Image.Image) else open_rgb(Path(photo).expanduser())
        )
        for corner, region in self.inpaint_regions(edited, layout, erase, seed):
            edited.paste(region, corner)
        return edited

    def inpaint_regions(
        self, photo: Image.Image, layout: Layout | None = None, erase: Sequence[Box] = (), seed: int = 0
    ) -> list[Region]:
        """As `inpaint`, for an upright RGB picture, but without copying it.

        Returns:
            The changed rectangles, each with its left and top. There is one for each of `inpaint_clusters`.
        """
        edit = Layout(objects=[]) if layout is None else layout
        self.check([edit])
        try:
            cleared = Layout(objects=[], erase=[*(edit.erase or ()), *erase]).erase
        except (ValidationError, TypeError) as error:
            cause = explain(error) if isinstance(error, ValidationError) else "erase: is not a list of boxes"
            raise BoxpaintError(f"{cause}.") from error
        edit = with_seeds(edit.model_copy(update={"erase": cleared}), seed, 0)
        regions, noise = [], noise_for([edit], self.generator.noise_length)
        for cluster in self.inpaint_clusters(edit, photo.size):
            inputs = inputs_for([cluster], slice(1), 0, Latents())._replace(noise=noise)
            with self._painting():
                regions.append(
                    paint_region(self.generator, photo, cluster, *self._uploaded([cluster], inputs))
                )
        return regions

    def inpaint_clusters(self, layout: Layout, size: tuple[int, int]) -> list[Layout]:
        """Cut an edit into parts that change separate rectangles of a photograph.

        Args:
            layout: the edit, with all its seeds.
            size: the photograph's.

        Returns:
            Layouts that each paint, alone, just what they paint as part of the whole.
        """
        self.require_inpainting()
        return clusters(layout, size)

    def require_inpainting(self) -> None:
        """Refuse a model that cannot paint into photographs."""
        if not self.capabilities.inpainting:
            raise BoxpaintError(
                f"this {self.family} model cannot paint into photographs. Train one with --preset patch."
            )

    def check(self, layouts: Sequence[Layout], file: Path | None = None) -> None:
        """Refuse layouts that name a class which this model never learned. `file` is where they are from."""
        if not isinstance(layouts, Sequence) or not all(isinstance(each, Layout) for each in layouts):
            raise BoxpaintError("give a list of boxpaint.Layout, such as model.generate([layout]).")
        for position, layout in enumerate(layouts):
            for each in layout.objects:
                if each.label not in self._class_indices:
                    place = f"{file}: layout {position}" if file else f"layout {position}"
                    raise BoxpaintError(f"{place}: {unknown_name('class', each.label, self.classes)}")

    def _batches(self, layouts: Sequence[Layout], sizes: Sequence[Size]) -> Iterator[slice]:
        """Runs of layouts, shorter where one is crowded, since all in a batch are padded to the longest."""
        limit = _BATCH_VALUES.get(self.device.type, _BATCH_VALUES["accelerator"])
        start = most = 0
        for end, layout in enumerate(layouts):
            most = max(most, len(layout.objects))
            values = (end + 1 - start) * (most + self.generator.channels) * math.prod(sizes[end])
            if end > start and (values > limit or sizes[end] != sizes[start]):
                yield slice(start, end)
                start, most = end, len(layout.objects)
        if layouts:
            yield slice(start, len(layouts))

    @contextmanager
    def _painting(self) -> Iterator[None]:
        """Float32 is full on every device, so that seeds give the same picture wherever they are painted."""
        precision = mixed_precision(self.device, "anywhere" if self.precision == "bfloat16" else "never")
        advice = "Paint fewer objects or a smaller size, or use --device cpu."
        with torch.inference_mode(), out_of_memory_advice(advice), full_float32(self.device), precision:
            yield

    def _uploaded(self, layouts: Sequence[Layout], inputs: Inputs) -> tuple[LayoutBatch, Inputs]:
        batch = LayoutBatch.pad(
            [[each.box for each in layout.objects] for layout in layouts],
            [[self._class_indices[each.label] for each in layout.objects] for layout in layouts],
        )
        if compiles_each_shape(self.device) and not self.capabilities.any_size:  # tiles have their own shapes
            batch = batch.rounded_up()
            inputs = inputs._replace(
                objects=F.pad(inputs.objects, (0, 0, 0, len(batch.slots) - len(inputs.objects)))
            )
        width = self.generator.latent_width
        image, objects, noise = (
            upload(each, self.device)
            for each in (inputs.image[:, :width], inputs.objects[:, :width], inputs.noise)
        )
        return batch.to(self.device), inputs._replace(
            image=image, objects=objects, noise=noise, sampler=self.sampler
        )

    def _paint_batch(self, layouts: Sequence[Layout], inputs: Inputs, masks: Masks) -> list[Picture]:
        with self._painting():
            uploaded = self._uploaded(layouts, inputs)
            if masks == "entropy":
                values, entropies = self.generator.paint_with_entropy(*uploaded)
                rows = zip(_as_images(values), layouts, entropies.tolist(), strict=True)
                return [Picture(image, layout, mask_entropy=entropy) for image, layout, entropy in rows]
            painted = self._paint(*uploaded, masks)
        images = _as_images(painted.images)
        if not masks:
            return [Picture(image, layout) for image, layout in zip(images, layouts, strict=True)]
        assert painted.raw_masks is not None and painted.shares is not None
        raw, shares = (each.float().cpu().numpy() for each in (painted.raw_masks, painted.shares))
        return [
            Picture(image, layout, raw[index, : len(layout.objects)], shares[index, : len(layout.objects)])
            for index, (image, layout) in enumerate(zip(images, layouts, strict=True))
        ]


def _as_images(values: Tensor) -> list[Image.Image]:
    """[B, 3, H, W] from -1 to 1."""
    if not values.sum(dtype=torch.float32).isfinite():
        raise BoxpaintError(
            "the model painted values that are not finite: its weights or latents are too large."
        )
    pixels = values.float().clamp(-1, 1).add_(1).mul_(127.5).round_().byte()
    return list(map(Image.fromarray, pixels.permute(0, 2, 3, 1).cpu().numpy()))


def load(model: StrPath, device: DeviceLike = None, precision: str = "float32") -> Model:
    """Open a model. Loading never runs code.

    Args:
        model: a model file, a run or its folder, the name of a bundled model, or `"hf://owner/name"`.
        device: such as `"cpu"` or `"cuda:1"`. Default: a GPU if there is one.
        precision: `"bfloat16"` paints faster, and nearly the same pixels. A device without it keeps float32.

    Returns:
        The model, ready to paint.
    """
    header, generator = read_model(find_model(Path(model)))
    generator.to(choose_device(device))
    recorded = header.classes, header.class_ids, header.examples, header.held_out, header.yolo_names
    return Model(generator, *recorded, header.card, precision)
