"""New layouts that resemble a split's: mirrored, recombined and jittered."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxpaint.data.split import Split
from boxpaint.data.transforms import Boxes, Transform, jittered
from boxpaint.inference.latents import with_seeds
from boxpaint.layout import Layout, Object
from boxpaint.runtime.seeds import derive_seed
from boxpaint.runtime.terminal import printable

_RECOMBINED_SHARE = 0.5
_CUTS = 0.3, 0.7
_MOST_COVERED = 0.3  # of the smaller box, where two layouts meet


@dataclass(frozen=True)
class SourcePicture:
    picture: str  # relative to the folder that holds all of the split's
    mirrored: bool


class Sample(NamedTuple):
    layout: Layout  # with every seed filled in
    origins: list[SourcePicture]


class LayoutSampler:
    """Each sample depends on the seed and its own number alone."""

    def __init__(self, split: Split, seed: int, mirror: bool = True, favour_rare: bool = False) -> None:
        self._split, self._seed, self._mirror, self._favour_rare = split, seed, mirror, favour_rare
        self._home = os.path.commonpath({str(path.parent) for path in split.paths})
        self._most = min(int(np.diff(split.offsets).max()), split.objects_shown or len(split.labels))
        self._owners = np.repeat(np.arange(len(split)), np.diff(split.offsets))
        self._rows = {
            label: np.flatnonzero(split.labels == label) for label in np.unique(split.labels).tolist()
        }

    def sample(self, number: int) -> Sample:
        random = np.random.default_rng(derive_seed(self._seed, "synthesis", number))
        wanted = int(random.choice(list(self._rows))) if self._favour_rare else None
        boxes, labels, origin = self._draw(random, wanted)
        origins = [origin]
        if len(labels) and random.random() < _RECOMBINED_SHARE:
            # One object is sure to stay, and the other layout shares its class, so the two suit each other.
            anchor = random.choice(
                np.flatnonzero(labels == wanted) if wanted in labels.tolist() else len(labels)
            )
            other_boxes, other_labels, other_origin = self._draw(random, int(labels[anchor]))
            kept, taken = _split_at(random.uniform(*_CUTS), boxes, other_boxes, anchor)
            if len(taken := taken[: self._most - len(kept)]):
                boxes = np.concatenate([boxes[kept], other_boxes[taken]])
                labels = np.concatenate([labels[kept], other_labels[taken]])
                origins.append(other_origin)
        objects = [
            Object(label=self._split.classes[label], box=box)
            for label, box in zip(labels.tolist(), jittered(boxes, random).tolist(), strict=True)
        ]
        return Sample(with_seeds(Layout(objects=objects), self._seed, number), origins)

    def _draw(
        self, random: np.random.Generator, label: int | None
    ) -> tuple[Boxes, NDArray[np.intp], SourcePicture]:
        """The boxes and labels of any picture, or of the picture of any box of a class."""
        split = self._split
        index = int(
            random.integers(len(split)) if label is None else self._owners[random.choice(self._rows[label])]
        )
        rows = split.shown(index, int(random.integers(2**32)))
        mirrored = self._mirror and random.random() < 0.5
        boxes = Transform(mirror=mirrored).boxes(split.boxes[rows])
        name = Path(split.files[index]).relative_to(self._home).as_posix()
        return boxes, split.labels[rows], SourcePicture(printable(name), mirrored)


def _split_at(cut: float, own: Boxes, other: Boxes, anchor: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows of `own` on the anchor's side of a vertical cut, and those of `other` that fit beyond it.

    The cut is vertical because height matters in most scenes: sky stays above the road.
    """
    own_left, other_left = (boxes[:, ::2].mean(1) < cut for boxes in (own, other))
    kept, beyond = (
        np.flatnonzero(own_left == own_left[anchor]),
        np.flatnonzero(other_left != own_left[anchor]),
    )
    return kept, beyond[[_covered(box, own[kept]) <= _MOST_COVERED for box in other[beyond]]]


def _covered(box: NDArray[np.float64], others: Boxes) -> float:
    """The largest overlap of `box` with any of `others`, as a share of the smaller of the two."""
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(1)
    smaller = np.minimum((box[2:] - box[:2]).prod(), (others[:, 2:] - others[:, :2]).prod(1))
    return float((shared / smaller).max())
