"""Layouts as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor

from boxpaint.runtime.devices import upload


@dataclass(frozen=True)
class LayoutBatch:
    """B layouts padded to O places each, holding N objects in all.

    Per-object work runs on the N packed objects, so padding stays out of their networks and batch
    statistics. `slots` is worked out on the host: finding it from `valid` would stall a GPU.
    """

    boxes: Tensor  # [B, O, 4] float32; padding is all zeros
    labels: Tensor  # [B, O] class indices
    valid: Tensor  # [B, O] bool
    slots: Tensor  # [N] where the objects are among the B * O places; repeats come last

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

    def single(self, index: int) -> Self:
        """One layout as a batch of its own. Counting its objects waits for the device."""
        one = slice(index, index + 1)
        return type(self)(
            self.boxes[one], self.labels[one], self.valid[one], self.valid[index].nonzero()[:, 0]
        )

    def within(self, window: Tensor) -> Self:
        """With the boxes in fractions of a window [4] of the frame. They may then reach outside it."""
        return replace(self, boxes=within(self.boxes, window) * self.valid[..., None])

    def clipped(self) -> Self:
        return replace(self, boxes=self.boxes.clamp(0, 1))

    def in_view(self) -> Tensor:
        """[N] bool: the objects of which the frame shows half or more, or which fill half of the frame."""
        whole, shown = (
            (each[..., 2:] - each[..., :2]).prod(2) for each in (self.boxes, self.clipped().boxes)
        )
        return self.pack(2 * shown >= whole.clamp(max=1))

    def rounded_up(self) -> Self:
        """The same layouts in one of a few shapes, as CUDA graphs need.

        N is made up by repeating the first objects. Unlike blanks, those leave batch statistics and mean
        losses unbiased, and so need no weights.
        """
        places, count = self.valid.shape[1], len(self.slots)
        extra = _round_up(places + 2, steps_an_octave=2, least_step=8) - 2 - places  # see `pixel_shares`
        repeating = torch.arange(_round_up(count, 4, 16), device=self.slots.device) % max(count, 1)
        slots = (self.slots + self.slots // places * extra)[repeating]
        labels, valid = F.pad(self.labels, (0, extra)), F.pad(self.valid, (0, extra))
        return type(self)(F.pad(self.boxes, (0, 0, 0, extra)), labels, valid, slots)

    def pack(self, padded: Tensor) -> Tensor:
        """[B, O, ...] -> [N, ...]"""
        return padded.flatten(0, 1).index_select(0, self.slots)

    def unpack(self, packed: Tensor) -> Tensor:
        """[N, ...] -> [B, O, ...], with zeros for padding. Repeats land in a spare place."""
        spare = self.valid.numel()
        is_repeat = torch.arange(self.slots.shape[0], device=packed.device) >= self.valid.sum()
        places = packed.new_zeros(spare + 1, *packed.shape[1:])
        places.index_copy_(0, self.slots.masked_fill(is_repeat, spare), packed)
        return places[:spare].unflatten(0, self.valid.shape)


def within(boxes: Tensor, window: Tensor) -> Tensor:
    """Boxes [..., 4] in fractions of a window [4] that is in the same units as they are."""
    return (boxes - window[:2].repeat(2)) / (window[2:] - window[:2]).repeat(2)


def _round_up(count: int, steps_an_octave: int, least_step: int) -> int:
    step = max(2 ** (count.bit_length() - 1) // steps_an_octave, least_step)
    return -(-count // step) * step
