"""Training batches. A batch is a function of the seed and the step, so a resumed run sees the same ones."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from boxpaint.data.pixels import Pixels
from boxpaint.data.split import Split
from boxpaint.data.transforms import Transform
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.runtime import distributed
from boxpaint.runtime.devices import upload
from boxpaint.runtime.seeds import derive_seed


class Batch(NamedTuple):
    images: Tensor  # [B, 3, H, W] from -1 to 1, channels last
    layouts: LayoutBatch
    extra: Any = None  # a family's own, which only its generator and loss terms read


def as_images(pictures: Sequence[NDArray[np.uint8]], device: torch.device) -> Tensor:
    """Pictures [H, W, 3] as a batch's `images`."""
    return (
        upload(torch.from_numpy(np.stack(pictures)), device).permute(0, 3, 1, 2).float().div_(127.5).sub_(1)
    )


class Batches:
    """A source of batches. A subclass makes each example from the seed and its position in the run alone."""

    key: str  # a digest of the pictures, by which a run knows its data again

    def __init__(self, split: Split, batch_size: int, seed: int, device: torch.device) -> None:
        self.split, self.batch_size, self.seed, self.device = split, batch_size, seed, device

    def read(self, positions: range) -> Batch:
        """The examples at these positions, on the device."""
        raise NotImplementedError

    def __getitem__(self, step: int) -> Batch:
        return self.micro_batch(step, 0, 1)

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, count())

    def micro_batch(self, step: int, index: int, parts: int) -> Batch:
        """Only this part is read. However many parts there are, together they are the same batch."""
        whole = range(step * self.batch_size, (step + 1) * self.batch_size)
        return self.read(whole[distributed.shard(len(whole), index, parts)])


class WholePictures(Batches):
    """An epoch shows every picture once as it is and, with `mirror`, once mirrored, in a fresh order."""

    def __init__(
        self, split: Split, pixels: Pixels, batch_size: int, mirror: bool, seed: int, device: torch.device
    ) -> None:
        super().__init__(split, batch_size, seed, device)
        self._pixels, self.key = pixels.array, pixels.key
        self._epoch_length = len(split) * (2 if mirror else 1)
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def read(self, positions: range) -> Batch:
        images, boxes, labels = [], [], []
        for position in positions:
            mirrored, index = divmod(self._shuffled(position), len(self.split))
            objects = self.split.shown(index, derive_seed(self.seed, "shown", position))
            transform = Transform(mirror=bool(mirrored))
            images.append(transform.pixels(self._pixels[index]))
            boxes.append(transform.boxes(self.split.boxes[objects]))
            labels.append(self.split.labels[objects])
        return Batch(as_images(images, self.device), LayoutBatch.pad(boxes, labels).to(self.device))

    def _shuffled(self, position: int) -> int:
        epoch, place = divmod(position, self._epoch_length)
        if epoch != self._epoch:
            random = np.random.default_rng(derive_seed(self.seed, "epoch", epoch))
            self._epoch, self._order = epoch, random.permutation(self._epoch_length)
        return int(self._order[place])
