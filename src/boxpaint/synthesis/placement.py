"""Where boxes may go, by the real ones: where a class occurs, its size there, and what overlaps what."""

import numpy as np
from numpy.typing import NDArray

from boxpaint.data.split import Split
from boxpaint.data.transforms import Boxes, areas, intersections

_MOST_BOXES, _MOST_PICTURES, _MOST_IN_A_PICTURE = 2000, 1000, 500  # that statistics are taken from
_MOST_HIDDEN = 0.5  # of a box, by all that are added
_MOST_VARIED = np.array([0.2, 0.1])  # the spread of the log of an added box's size, and of its aspect ratio
_NEARBY = 0.25  # of the picture


class Placement:
    """Boxes are in fractions."""

    def __init__(self, split: Split) -> None:
        random, count = np.random.default_rng(0), len(split.classes)
        rows = np.concatenate(
            [
                random.permutation(np.flatnonzero(split.labels == label))[: max(_MOST_BOXES // count, 20)]
                for label in range(count)
            ]
        )
        boxes, labels = split.boxes[rows], split.labels[rows]
        self._centres = centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        shapes = split.sizes[split.offsets.searchsorted(rows, "right") - 1]
        sides = np.log((boxes[:, 2:] - boxes[:, :2]) * shapes / shapes.max(1, keepdims=True))
        measures = np.column_stack([centres, sides.mean(1), sides[:, 0] - sides[:, 1]])
        self._means, self._spreads = np.zeros((2, count, 4))
        for label in np.unique(labels):
            self._means[label] = measures[labels == label].mean(0)
        centred = measures - self._means[labels]
        # Perspective is the camera's, so all classes share one slope of log size by place.
        self._slope = np.linalg.solve(
            centred[:, :2].T @ centred[:, :2] + np.eye(2), centred[:, :2].T @ centred[:, 2]
        )
        centred[:, 2] -= centred[:, :2] @ self._slope
        for label in np.unique(labels):  # two imagined boxes with the usual spread steady a rare class
            own = centred[labels == label] ** 2
            self._spreads[label] = np.sqrt((own.sum(0) + 2 * (centred**2).mean(0)) / (len(own) + 1)) + 1e-3
        self._overlaps = _most_overlaps(split, random)

    def varied(self, label: int, random: np.random.Generator) -> NDArray[np.float64]:
        """Factors for a real box's width and height, which keep within what its class has."""
        size, aspect = np.minimum(0.7 * self._spreads[label, 2:], _MOST_VARIED) * random.normal(size=2).clip(
            -2, 2
        )
        return np.asarray(np.exp([size + aspect / 2, size - aspect / 2]))

    def candidates(
        self,
        label: int,
        box: NDArray[np.float64],
        count: int,
        random: np.random.Generator,
        nearby: bool = False,
    ) -> Boxes:
        """Up to `count` new places inside the frame for a real box, with its size at each.

        Args:
            nearby: prefer places near the box's own, where the object is seen from the same side.
        """
        origin, spread = (box[:2] + box[2:]) / 2, self._spreads[label, :2]
        # Any class's places are taken, as far as they lie where this class does.
        distances = (((self._centres - self._means[label, :2]) / (1.5 * spread)) ** 2).sum(1)
        distances += nearby * (((self._centres - origin) / _NEARBY) ** 2).sum(1)
        weights = np.exp((distances.min() - distances) / 2)
        centres = random.choice(self._centres, count, p=weights / weights.sum())
        centres += random.normal(size=(count, 2)) * 0.5 * spread * len(self._centres) ** (-1 / 6)
        reaches = (box[2:] - box[:2]) / 2 * np.exp((centres - origin) @ self._slope)[:, None]
        boxes = np.hstack([centres - reaches, centres + reaches])
        return boxes[in_frame(boxes)]

    def fits(
        self, label: int, candidates: Boxes, boxes: Boxes, labels: NDArray[np.intp]
    ) -> NDArray[np.bool_]:
        """Whether each candidate overlaps `boxes` no more than such real ones do, and leaves all in sight."""
        shared = intersections(candidates, boxes)
        of_own, of_theirs = shared / areas(candidates)[:, None], shared / areas(boxes)
        hidden = intersections(boxes, boxes).sum(1) / areas(boxes) - 1
        is_usual = (of_own <= self._overlaps[label, labels]) & (of_theirs <= self._overlaps[labels, label])
        is_seen = (shared == 0) | (hidden + of_theirs <= _MOST_HIDDEN)
        return np.asarray((is_usual & is_seen).all(1) & (of_own.sum(1) <= _MOST_HIDDEN))


def in_frame(boxes: Boxes) -> NDArray[np.bool_]:
    return np.asarray(((boxes >= 0) & (boxes <= 1)).all(1))


def _most_overlaps(split: Split, random: np.random.Generator) -> NDArray[np.float64]:
    """[C, C] the largest share of a box of the first class that one of the second covers."""
    most, seen = np.zeros((len(split.classes),) * 2), [np.zeros(0)]
    for index in random.permutation(len(split))[:_MOST_PICTURES]:
        rows = np.arange(*split.offsets[index : index + 2])[:_MOST_IN_A_PICTURE]
        boxes, labels = split.boxes[rows], split.labels[rows]
        shares = intersections(boxes, boxes) / areas(boxes)[:, None] * ~np.eye(len(rows), dtype=bool)
        np.maximum.at(most, (labels[:, None], labels), shares)
        seen.append(shares[shares > 0])
    # A few pictures do not show every pair. Two classes that each overlap others get the usual overlap.
    overlaps, does_overlap = np.concatenate(seen), most.any(1)
    usual = np.median(overlaps) if len(overlaps) else 0
    return np.asarray(np.maximum(most, usual * np.outer(does_overlap, does_overlap)))
