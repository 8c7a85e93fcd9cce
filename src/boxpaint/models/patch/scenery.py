"""Fitting clean plates to a dataset, and describing each picture's background by them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from boxpaint.data.split import Split
from boxpaint.data.transforms import Transform
from boxpaint.models.patch.layers import BOX_PADDING
from boxpaint.models.patch.plates import PLATES, TINT_WIDTH, plate_size
from boxpaint.models.patch.statistics import LEAST_AVERAGED, Whitening, distances, k_means
from boxpaint.nn.boxes import cover
from boxpaint.size import Size

_FITTED_PICTURES, _PICTURES_A_PLATE = 256, 24
_CELLS = 48  # pictures are compared at so many points a side
_MOST_UNSEEN = 0.001  # of a plate that is painted from: boxes may hide a place in all of its pictures


def grid_points(picture: NDArray[np.uint8], box: Sequence[float], side: int) -> NDArray[np.float32]:
    """side x side evenly spaced pixels of a box, from -1 to 1. The cost is the same for any picture."""
    height, width, _ = picture.shape
    steps = (np.arange(side) + 0.5) / side
    xs, ys = (
        ((box[axis] + steps * (box[axis + 2] - box[axis])) * pixels).astype(int).clip(0, pixels - 1)
        for axis, pixels in enumerate((width, height))
    )
    return picture[ys[:, None], xs].astype(np.float32) / 127.5 - 1


class Description(NamedTuple):
    """Of one picture's background."""

    plate: int
    tint: NDArray[np.float32]  # [TINT_WIDTH] its latent
    plate_colour: Tensor  # [3] the plate's mean
    colour: Tensor  # [3] the same with the tint


class Scenery:
    """Pictures are grouped by what lies outside their boxes, and each group's median is a plate."""

    def __init__(self, split: Split, pictures: Sequence[NDArray[np.uint8]], size: Size) -> None:
        self._split, self._pictures, self._size = split, pictures, plate_size(size)
        chosen = np.random.default_rng(0).permutation(len(split))[:_FITTED_PICTURES]
        samples = torch.stack([self._points(index) for index in chosen])
        self.is_grey = bool((samples.diff(dim=3).nan_to_num().abs() < 0.01).all())
        self._centres = k_means(samples, PLATES)
        groups = distances(samples, self._centres).argmin(1).numpy()
        fitted = [self._plate(chosen[groups == at][:_PICTURES_A_PLATE], samples) for at in range(PLATES)]
        self.plates = np.stack([plate for plate, _ in fitted])
        self._plate_points = [
            torch.from_numpy(grid_points(each, (0, 0, 1, 1), _CELLS)) for each in self.plates
        ]

        counts = np.bincount(groups, minlength=PLATES)
        whole_counts = counts * [unseen <= _MOST_UNSEEN for _, unseen in fitted]
        counts = whole_counts if whole_counts.any() else counts
        self.shares = torch.from_numpy(counts / counts.sum()).float()
        self.tints = Whitening.fit(torch.stack(list(map(self._tint, samples, groups))), TINT_WIDTH)

    def describe(self, index: int) -> Description:
        points = self._points(index)
        plate = int(distances(points[None], self._centres).argmin())
        tint = self._tint(points, plate)
        colour = self._plate_points[plate].mean((0, 1))
        return Description(
            plate, self.tints(tint).clamp(-4, 4).numpy(), colour, colour + tint.view(4, 3).mean(0)
        )

    def _boxed(self, index: int, size: tuple[int, int]) -> Tensor:
        boxes = self._split.boxes[self._split.offsets[index] : self._split.offsets[index + 1]]
        padding = BOX_PADDING * np.array([-1, -1, 1, 1]) / (self._size * 2)
        return cover(torch.from_numpy(boxes + padding).float()[None], size[1], size[0])[0, ..., None]

    def _points(self, index: int) -> Tensor:
        """[cells, cells, 3], with NaN inside the boxes."""
        points = torch.from_numpy(grid_points(self._pictures[index], (0, 0, 1, 1), _CELLS))
        return points.masked_fill(self._boxed(index, (_CELLS, _CELLS)), torch.nan)

    def _tint(self, points: Tensor, plate: int) -> Tensor:
        quarters = (points - self._plate_points[plate]).view(2, _CELLS // 2, 2, _CELLS // 2, 3)
        return quarters.transpose(1, 2).flatten(2, 3).nanmedian(2).values.nan_to_num().flatten()

    def _plate(self, members: NDArray[np.intp], everyone: Tensor) -> tuple[NDArray[np.uint8], float]:
        """A group's plate [H, W, 3], and the share of it that no picture shows.

        If two halves of the group disagree about the scene, the camera is not fixed, and the plate is plain.
        """
        own = torch.stack([self._points(index) for index in members]) if len(members) else everyone
        colour = own.flatten(0, 2).nanmedian(0).values.nan_to_num()
        plate, unseen = ((colour + 1) * 127.5).expand(self._size.height, self._size.width, 3), 0.0
        if len(members) >= LEAST_AVERAGED:
            one, other = ((own[half::2].nanmedian(0).values - colour).nan_to_num() for half in range(2))
            agreement = 2 * (one * other).sum() / (one.square().sum() + other.square().sum() + 1e-6)
            if agreement > 0.7:
                median = torch.stack([self._outside_boxes(index) for index in members]).nanmedian(0).values
                plate, unseen = plate.where(median.isnan(), median), float(median.isnan().float().mean())
        return plate.round().byte().numpy(), unseen

    def _outside_boxes(self, index: int) -> Tensor:
        pixels = torch.tensor(Transform(self._size).pixels(self._pictures[index]), dtype=torch.float16)
        return pixels.masked_fill(self._boxed(index, self._size), torch.nan)
