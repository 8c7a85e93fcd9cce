"""Training batches. A batch is a function of the seed and the step, so a resumed run sees the same ones."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from boxpaint.data.split import Split, mirrored_boxes
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.runtime import distributed
from boxpaint.runtime.devices import upload
from boxpaint.runtime.seeds import derive_seed


class Batch(NamedTuple):
    images: Tensor  # [B, 3, H, W] from -1 to 1, channels last
    layouts: LayoutBatch


class Batches:
    """An epoch shows every picture once as it is and, with `mirror`, once mirrored, in a fresh order."""

    def __init__(
        self,
        split: Split,
        pixels: NDArray[np.uint8],
        batch_size: int,
        mirror: bool,
        seed: int,
        device: torch.device,
    ) -> None:
        self._split, self._pixels, self._batch_size = split, pixels, batch_size
        self._seed, self._device = seed, device
        self._epoch_length = len(split) * (2 if mirror else 1)
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __getitem__(self, step: int) -> Batch:
        return self.part(step, 0, 1)

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, count())

    def part(self, step: int, index: int, parts: int) -> Batch:
        """Only this part is read. However many parts there are, together they are the same batch."""
        images, boxes, labels = [], [], []
        whole = range(step * self._batch_size, (step + 1) * self._batch_size)
        for position in whole[distributed.shard(len(whole), index, parts)]:
            mirrored, index = divmod(self._shuffled(position), len(self._split))
            objects = self._split.shown(index, derive_seed(self._seed, "shown", position))
            image, corners = self._pixels[index], self._split.boxes[objects]
            if mirrored:
                image = image.take(np.arange(image.shape[1])[::-1], 1)  # far faster than copying [:, ::-1]
                corners = mirrored_boxes(corners)
            images.append(image)
            boxes.append(corners)
            labels.append(self._split.labels[objects])
        pixels = upload(torch.from_numpy(np.stack(images)), self._device).permute(0, 3, 1, 2)
        return Batch(pixels.float().div_(127.5).sub_(1), LayoutBatch.pad(boxes, labels).to(self._device))

    def _shuffled(self, position: int) -> int:
        epoch, place = divmod(position, self._epoch_length)
        if epoch != self._epoch:
            random = np.random.default_rng(derive_seed(self._seed, "epoch", epoch))
            self._epoch, self._order = epoch, random.permutation(self._epoch_length)
        return int(self._order[place])
