"""A trained model, and painting with it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.inference.file import Header, find_model, read_model, write_model
from boxpaint.inference.latents import Latents, draws_for, with_seeds
from boxpaint.layout import Layout
from boxpaint.models.lama.generator import Draws, Generator, Painted
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.nn.spectral import fold_for_inference
from boxpaint.runtime.devices import DeviceLike, choose_device, out_of_memory_advice, upload
from boxpaint.runtime.files import StrPath
from boxpaint.runtime.replay import Replayed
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
    ) -> None:
        fold_for_inference(generator)
        self.generator = generator
        self.classes = list(classes)
        self.class_ids = dict(class_ids)  # the ids that the training data used, where it had any
        self.examples = list(examples)  # a few layouts like those that it was trained on
        self.replays = False  # whether a GPU paints single pictures as CUDA graphs
        self._class_indices = {name: index for index, name in enumerate(classes)}
        self._replayed: tuple[Tensor, Callable[..., Painted]] | None = None

    @property
    def size(self) -> Size:
        return self.generator.settings.size

    @property
    def device(self) -> torch.device:
        return self.generator.classes.device

    def save(self, path: StrPath) -> None:
        header = Header(
            generator=self.generator.settings,
            classes=self.classes,
            class_ids=self.class_ids,
            examples=self.examples,
        )
        write_model(Path(path).expanduser(), header, self.generator)

    def generate(
        self, layouts: Sequence[Layout], seed: int = 0, latents: Latents | None = None
    ) -> list[Image.Image]:
        """A picture for each layout. `seed` stands in for the seeds that layouts do not carry."""
        return [picture.image for picture in self.paint(layouts, seed, latents)]

    def paint(
        self, layouts: Sequence[Layout], seed: int = 0, latents: Latents | None = None, masks: bool = False
    ) -> Iterator[Picture]:
        """As `generate`, but one batch in memory at a time, with the seeds used and, if asked, the masks."""
        self.check(layouts)
        seeded = [with_seeds(layout, seed, position) for position, layout in enumerate(layouts)]
        given = (latents or Latents()).checked(seeded)
        return chain.from_iterable(
            self._paint_batch(
                seeded[part], draws_for(seeded, part, self.generator.noise_length, given), given.taint, masks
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
        settings = self.generator.settings
        planes = _BATCH_VALUES.get(self.device.type, _BATCH_VALUES["accelerator"]) / np.prod(self.size)
        start = most = 0
        for end, layout in enumerate(layouts):
            most = max(most, len(layout.objects))
            if end > start and (end + 1 - start) * (most + 2 * settings.width) > planes:
                yield slice(start, end)
                start, most = end, len(layout.objects)
        if layouts:
            yield slice(start, len(layouts))

    def _painter(self, pictures: int) -> Callable[[LayoutBatch, Draws, float], Painted]:
        """A GPU paints a picture sooner than Python can ask for its kernels, unless those are replayed."""
        kernel = self.generator.to_rgb.folded
        if not self.replays or pictures > 1 or kernel is None or not kernel.is_cuda:
            return self.generator
        if self._replayed is None or self._replayed[0] is not kernel:  # moving or unfolding replaces it
            self._replayed = kernel, Replayed(self.generator, kernel.device)
        return self._replayed[1]

    @torch.inference_mode()
    def _paint_batch(
        self, layouts: Sequence[Layout], draws: Draws, taint: float, masks: bool
    ) -> list[Picture]:
        batch = LayoutBatch.pad(
            [[each.box for each in layout.objects] for layout in layouts],
            [[self._class_indices[each.label] for each in layout.objects] for layout in layouts],
        )
        # In float32 on every device, so that seeds give the same picture wherever they are painted.
        on_device = Draws(*(upload(each, self.device) for each in draws))
        with out_of_memory_advice("Paint fewer objects, or use --device cpu."):
            painted = self._painter(len(layouts))(batch.to(self.device), on_device, taint)
        pixels = ((painted.images + 1) * 127.5).round().byte().permute(0, 2, 3, 1).cpu().numpy()
        images = [Image.fromarray(each) for each in pixels]
        if not masks:
            return [Picture(image, layout) for image, layout in zip(images, layouts, strict=True)]
        raw, shares = (each.cpu().numpy() for each in (painted.raw_masks, painted.shares))
        return [
            Picture(image, layout, raw[index, : len(layout.objects)], shares[index, : len(layout.objects)])
            for index, (image, layout) in enumerate(zip(images, layouts, strict=True))
        ]


def load(model: StrPath, device: DeviceLike = None) -> Model:
    """Open a model file, or a run's folder. Loading never runs code."""
    header, generator = read_model(find_model(Path(model)))
    return Model(generator.to(choose_device(device)), header.classes, header.class_ids, header.examples)
