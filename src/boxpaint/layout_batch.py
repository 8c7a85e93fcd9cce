"""Layouts as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from boxpaint.devices import upload


@dataclass(frozen=True)
class LayoutBatch:
    """B layouts padded to O places each, holding N objects in all.

    Per-object work runs on the N packed objects, so padding stays out of their networks and batch
    statistics. `slots` is worked out on the host: finding it from `valid` would stall a GPU.
    """

    boxes: Tensor  # [B, O, 4] float32; padding is all zeros
    labels: Tensor  # [B, O] class indices
    valid: Tensor  # [B, O] bool
    slots: Tensor  # [N] where the objects are among the B * O places

    @classmethod
    def pad(cls, boxes: Sequence[ArrayLike], labels: Sequence[ArrayLike]) -> Self:
        """Batch each layout's boxes [o, 4] and class indices [o]."""
        counts = np.array([np.size(each) for each in labels])
        valid = np.arange(max(counts.max(), 1)) < counts[:, None]
        padded_boxes = np.zeros((*valid.shape, 4), np.float32)
        padded_boxes[valid] = np.concatenate([np.reshape(each, (-1, 4)) for each in boxes])
        padded_labels = np.zeros(valid.shape, np.int64)
        padded_labels[valid] = np.concatenate(labels)
        return cls(*map(torch.from_numpy, (padded_boxes, padded_labels, valid, np.flatnonzero(valid))))

    def __len__(self) -> int:
        return len(self.boxes)

    def to(self, device: torch.device) -> Self:
        fields = (self.boxes, self.labels, self.valid, self.slots)
        return type(self)(*(upload(field, device) for field in fields))

    def twice(self) -> Self:
        """The batch followed by itself, for real and generated pictures in one pass."""
        slots = torch.cat([self.slots, self.slots + self.valid.numel()])
        return type(self)(
            self.boxes.repeat(2, 1, 1), self.labels.repeat(2, 1), self.valid.repeat(2, 1), slots
        )

    def keeping(self, chosen: Tensor) -> Self:
        """Only the objects that are `chosen` [B, O]. Counting them waits for the device."""
        valid = self.valid & chosen
        return type(self)(self.boxes * valid[..., None], self.labels, valid, valid.flatten().nonzero()[:, 0])

    def pack(self, padded: Tensor) -> Tensor:
        """[B, O, ...] -> [N, ...]"""
        return padded.flatten(0, 1).index_select(0, self.slots)

    def unpack(self, packed: Tensor) -> Tensor:
        """[N, ...] -> [B, O, ...], with zeros for padding."""
        places = packed.new_zeros(self.valid.numel(), *packed.shape[1:])
        return places.index_copy_(0, self.slots, packed).unflatten(0, self.valid.shape)
