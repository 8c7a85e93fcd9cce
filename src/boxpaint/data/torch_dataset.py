"""Any dataset that Boxpaint reads, for someone else's training loop."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from boxpaint.curricula.base import Curriculum
from boxpaint.curricula.shared_progress import SharedProgress
from boxpaint.data.batches import as_images
from boxpaint.data.dataset import Dataset, read_dataset
from boxpaint.data.holdout import with_validation
from boxpaint.data.named_layouts import choose_split
from boxpaint.data.pixels import load_pixels
from boxpaint.data.transforms import Transform
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.runtime.files import StrPath
from boxpaint.size import MAX_CANVAS_SIDE, SizeLike, parse_size

Example = dict[str, Tensor]


class TorchDataset(torch.utils.data.Dataset[Example]):
    """An item has `image` [3, H, W] from -1 to 1, `boxes` [O, 4] and `labels` [O], which index `classes`.

    Pictures are decoded once, into the pixel cache. Whatever is random comes from torch's own stream.

    Args:
        dataset: a dataset, or its path.
        size: what every picture is squashed to.
        split: as `train` and `evaluate` see it. Where there is no "val", that is a tenth held out of "train".
        mirror: mirror each picture and its boxes half of the time.
        curriculum: such as `ObjBlur()`. It follows `progress`, which the training loop sets.
    """

    def __init__(
        self,
        dataset: Dataset | StrPath,
        size: SizeLike,
        *,
        split: str = "train",
        mirror: bool = False,
        curriculum: Curriculum | None = None,
    ) -> None:
        self.size, self.mirror, self.curriculum = parse_size(size, MAX_CANVAS_SIDE), mirror, curriculum
        dataset = with_validation(dataset if isinstance(dataset, Dataset) else read_dataset(dataset))
        self.classes, self._split = dataset.classes, dataset.splits[choose_split(dataset, split)]
        if curriculum is not None:
            curriculum.check(self.classes)
        # Only the file's name, since a spawned worker would be sent the whole content of a memory map.
        self._file = cast(Any, load_pixels(self._split, self.size).array).filename
        self._progress = SharedProgress()

    @property
    def progress(self) -> float:
        """The share of training done. Setting it reaches every worker, persistent ones too."""
        return self._progress.value

    @progress.setter
    def progress(self, progress: float) -> None:
        self._progress.value = progress

    def __len__(self) -> int:
        return len(self._split)

    def __getitem__(self, index: int) -> Example:
        index, (width, height) = range(len(self))[index], self.size
        length = 3 * width * height
        pixels = np.fromfile(self._file, np.uint8, length, offset=index * length).reshape(height, width, 3)
        transform = Transform(mirror=self.mirror and bool(torch.rand(()) < 0.5))
        shown = self._split.shown(index, int(torch.randint(2**31, ())))
        images = as_images([transform.pixels(pixels)], torch.device("cpu"))
        layouts = LayoutBatch.pad([transform.boxes(self._split.boxes[shown])], [self._split.labels[shown]])
        if self.curriculum is not None:
            images, layouts = self.curriculum.ease(
                images, layouts, self.classes, self.progress, torch.default_generator
            )
        boxes, labels = layouts.pack(layouts.boxes), layouts.pack(layouts.labels)
        return {"image": images[0].contiguous(), "boxes": boxes, "labels": labels}

    @staticmethod
    def collate(examples: Sequence[Example]) -> Example:
        """A DataLoader's `collate_fn`.

        Args:
            examples: items of this dataset.

        Returns:
            `image` [B, 3, H, W], `boxes` [B, O, 4] and `labels` [B, O] padded with zeros, and `valid` [B, O].
        """
        boxes, labels = ([each[name].numpy() for each in examples] for name in ("boxes", "labels"))
        padded, images = LayoutBatch.pad(boxes, labels), torch.stack([each["image"] for each in examples])
        return {"image": images, "boxes": padded.boxes, "labels": padded.labels, "valid": padded.valid}
