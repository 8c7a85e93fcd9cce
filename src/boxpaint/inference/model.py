"""A trained model, and painting with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.inference.file import Header, find_model, model_bytes, read_model
from boxpaint.inference.latents import Latents, inputs_for, with_seeds
from boxpaint.layout import Layout
from boxpaint.models.base import Capabilities, Generator, Inputs
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.nn.spectral import fold_for_inference
from boxpaint.runtime.devices import (
    DeviceLike,
    choose_device,
    compiles_each_shape,
    full_float32,
    out_of_memory_advice,
    upload,
)
from boxpaint.runtime.files import StrPath, write_whole
from boxpaint.size import Size

# Values in a batch's largest tensors: what stays in a CPU's cache, or fills a small GPU.
_BATCH_VALUES = {"cpu": 2**21, "accelerator": 2**26}


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    layout: Layout  # with every seed filled in
    raw_masks: NDArray[np.float32] | None = None  # [O, H, W]: each object's shape, placed in its box
    adapted_masks: NDArray[np.float32] | None = None  # [O, H, W]: each object's share of each pixel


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
    ) -> None:
        fold_for_inference(generator)
        self.generator = generator
        self.classes = list(classes)
        self.class_ids = dict(class_ids)  # the ids that the training data used, where it had any
        self.examples = list(examples)  # a few layouts like those that it was trained on
        # Digests of the pictures that training kept for validation; None where that is not recorded.
        self.held_out = None if held_out is None else list(held_out)
        self.yolo_names = list(yolo_names)  # the training data's classes, in the order of its YOLO export
        self._class_indices = {name: index for index, name in enumerate(classes)}
        self._paint = generator.paint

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
        self._paint = torch.compile(self.generator.paint, **mode | options)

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
        )
        return model_bytes(header, self.generator)

    def generate(
        self, layouts: Sequence[Layout], seed: int = 0, latents: Latents | None = None
    ) -> list[Image.Image]:
        """Paint a picture for each layout.

        Args:
            layouts: what to paint.
            seed: stands in for the seeds that layouts and objects do not carry.
            latents: values to use in place of those that the seeds give.

        Returns:
            RGB images of `self.size`.
        """
        return [picture.image for picture in self.paint(layouts, seed, latents)]

    def paint(
        self, layouts: Sequence[Layout], seed: int = 0, latents: Latents | None = None, masks: bool = False
    ) -> Iterator[Picture]:
        """As `generate`, but with one batch in memory at a time.

        Args:
            layouts, seed, latents: as for `generate`.
            masks: also give each object's masks, which needs `capabilities.masks`.

        Returns:
            Each picture with its layout, in which every seed is filled in.
        """
        self.check(layouts)
        seeded = [with_seeds(layout, seed, position) for position, layout in enumerate(layouts)]
        given = (latents or Latents()).checked(seeded)
        if (masks or given.taint) and not self.capabilities.masks:
            raise BoxpaintError(f"a model of the family {self.family} has no masks to give or to taint.")
        return chain.from_iterable(
            self._paint_batch(
                seeded[part], inputs_for(seeded, part, self.generator.noise_length, given), masks
            )
            for part in self._batches(seeded)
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

    def _batches(self, layouts: Sequence[Layout]) -> Iterator[slice]:
        """Runs of layouts, shorter where one is crowded, since all in a batch are padded to the longest."""
        planes = _BATCH_VALUES.get(self.device.type, _BATCH_VALUES["accelerator"]) / np.prod(self.size)
        start = most = 0
        for end, layout in enumerate(layouts):
            most = max(most, len(layout.objects))
            if end > start and (end + 1 - start) * (most + self.generator.channels) > planes:
                yield slice(start, end)
                start, most = end, len(layout.objects)
        if layouts:
            yield slice(start, len(layouts))

    @torch.inference_mode()
    def _paint_batch(self, layouts: Sequence[Layout], inputs: Inputs, masks: bool) -> list[Picture]:
        batch = LayoutBatch.pad(
            [[each.box for each in layout.objects] for layout in layouts],
            [[self._class_indices[each.label] for each in layout.objects] for layout in layouts],
        )
        if compiles_each_shape(self.device):
            batch = batch.rounded_up()
            inputs = inputs._replace(
                objects=F.pad(inputs.objects, (0, 0, 0, len(batch.slots) - len(inputs.objects)))
            )
        width = self.generator.latent_width
        image, objects, noise = (
            upload(each, self.device)
            for each in (inputs.image[:, :width], inputs.objects[:, :width], inputs.noise)
        )
        # In full float32 on every device, so that seeds give the same picture wherever they are painted.
        with out_of_memory_advice("Paint fewer objects, or use --device cpu."), full_float32(self.device):
            painted = self._paint(batch.to(self.device), Inputs(image, objects, noise, inputs.taint), masks)
        if not painted.images.sum().isfinite():
            raise BoxpaintError(
                "the model painted values that are not finite: its weights or latents are too large."
            )
        pixels = ((painted.images.clamp(-1, 1) + 1) * 127.5).round().byte().permute(0, 2, 3, 1).cpu().numpy()
        images = [Image.fromarray(each) for each in pixels]
        if not masks:
            return [Picture(image, layout) for image, layout in zip(images, layouts, strict=True)]
        assert painted.raw_masks is not None and painted.shares is not None
        raw, shares = (each.cpu().numpy() for each in (painted.raw_masks, painted.shares))
        return [
            Picture(image, layout, raw[index, : len(layout.objects)], shares[index, : len(layout.objects)])
            for index, (image, layout) in enumerate(zip(images, layouts, strict=True))
        ]


def load(model: StrPath, device: DeviceLike = None) -> Model:
    """Open a model. Loading never runs code.

    Args:
        model: a model file, a run or its folder, or the name of a bundled model.
        device: such as `"cpu"` or `"cuda:1"`. Default: a GPU if there is one.

    Returns:
        The model, ready to paint.
    """
    header, generator = read_model(find_model(Path(model)))
    generator.to(choose_device(device))
    return Model(
        generator, header.classes, header.class_ids, header.examples, header.held_out, header.yolo_names
    )
