"""New layouts that resemble a split's: mirrored, recombined and jittered, or built from chosen classes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxpaint.data.split import Split
from boxpaint.data.transforms import Boxes, Transform, areas, intersections, jittered
from boxpaint.inference.latents import with_seeds
from boxpaint.layout import Layout
from boxpaint.runtime.seeds import derive_seed
from boxpaint.size import Size
from boxpaint.synthesis.class_plan import ClassPlan
from boxpaint.synthesis.made import SourceNames, SourcePicture, as_layout
from boxpaint.synthesis.placement import Placement

_RECOMBINED_SHARE = 0.5
_CUTS = 0.3, 0.7
_MOST_COVERED = 0.3  # of the smaller box, where two layouts meet
_TRIES, _PLACES = 6, 24  # real boxes for each object wanted, and places for each of them


class Sample(NamedTuple):
    layout: Layout  # with every seed filled in
    origins: list[SourcePicture]
    size: Size  # of a real picture that it resembles


class _Drawn(NamedTuple):
    boxes: Boxes
    labels: NDArray[np.intp]
    sources: list[tuple[int, bool]]  # pictures, and whether each was mirrored


class LayoutSampler:
    """Each sample depends on the seed and its own number alone."""

    def __init__(self, split: Split, seed: int, mirror: bool = True, plan: ClassPlan | None = None) -> None:
        self._split, self._seed, self._mirror, self._plan = split, seed, mirror, plan
        self._names, self._placement = SourceNames(split), Placement(split)
        self._most = min(int(np.diff(split.offsets).max()), split.objects_shown or len(split.labels))
        self._owners = np.repeat(np.arange(len(split)), np.diff(split.offsets))
        self._rows = {
            label: np.flatnonzero(split.labels == label) for label in np.unique(split.labels).tolist()
        }

    def sample(self, number: int) -> Sample:
        random = np.random.default_rng(derive_seed(self._seed, "synthesis", number))
        boxes, labels, sources = (
            self._built(self._plan.labels(number, random), random) if self._plan else self._recombined(random)
        )
        return Sample(
            with_seeds(as_layout(boxes, labels, self._split.classes), self._seed, number),
            [SourcePicture(self._names[index], mirrored) for index, mirrored in sources],
            Size(*self._split.sizes[sources[0][0] if sources else 0].tolist()),
        )

    def _recombined(self, random: np.random.Generator) -> _Drawn:
        boxes, labels, sources = self._draw(random, None)
        if len(labels) and random.random() < _RECOMBINED_SHARE:
            # One object is sure to stay, and the other layout shares its class, so the two suit each other.
            anchor = random.choice(len(labels))
            other = self._draw(random, int(labels[anchor]))
            kept, taken = _split_at(random.uniform(*_CUTS), boxes, other.boxes, anchor)
            if len(taken := taken[: self._most - len(kept)]):
                boxes = np.concatenate([boxes[kept], other.boxes[taken]])
                labels = np.concatenate([labels[kept], other.labels[taken]])
                sources += other.sources
        return _Drawn(jittered(boxes, random), labels, sources)

    def _built(self, wanted: list[int], random: np.random.Generator) -> _Drawn:
        """A real box of each class wanted, near its own place."""
        boxes, labels, sources = np.zeros((0, 4)), np.zeros(0, np.intp), []
        for label in wanted:
            for row in random.choice(self._rows[label], _TRIES):
                mirrored = self._mirror and random.random() < 0.5
                own = Transform(mirror=mirrored).boxes(self._split.boxes[row, None])
                moved = self._placement.candidates(label, own[0], _PLACES, random, nearby=True)
                places = np.vstack([jittered(own, random), moved])
                if len(places := places[self._placement.fits(label, places, boxes, labels)]):
                    boxes, labels = np.vstack([boxes, places[0]]), np.append(labels, label)
                    sources.append((int(self._owners[row]), mirrored))
                    break
        return _Drawn(boxes, labels, sources)

    def _draw(self, random: np.random.Generator, label: int | None) -> _Drawn:
        """The boxes and labels of any picture, or of the picture of any box of a class."""
        split = self._split
        index = int(
            random.integers(len(split)) if label is None else self._owners[random.choice(self._rows[label])]
        )
        rows = split.shown(index, int(random.integers(2**32)))
        mirrored = self._mirror and random.random() < 0.5
        boxes = Transform(mirror=mirrored).boxes(split.boxes[rows])
        return _Drawn(boxes, split.labels[rows], [(index, mirrored)])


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
    return float((intersections(box[None], others) / np.minimum(areas(box), areas(others))).max())
