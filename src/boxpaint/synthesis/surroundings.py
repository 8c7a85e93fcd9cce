"""The ring of pixels round a box, which tells where an object may go: an open on a track, a car on a road."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxpaint.data.transforms import Boxes

Ring = NDArray[np.int16]  # [..., POINTS, 3] colours

POINTS = 96
GAP = 1.5  # pixels from a box to its ring
_ROUGH = slice(None, None, 4)  # the points that a first search looks at
_REFINED, _REACH = 16, 3  # the best of a search are each tried again, up to so many pixels away
_RADIUS_MARGIN, _LEAST_RADIUS = 1.5, 12


def _outline() -> NDArray[np.float64]:
    """[POINTS, 2] round the square from -1 to 1."""
    along = (np.arange(POINTS // 4) + 0.5) / (POINTS // 8) - 1
    one = np.ones_like(along)
    return np.hstack([[along, -one], [one, along], [-along, one], [-one, -along]]).T


OUTLINE = _outline()


class Surroundings:
    """Of one picture. Boxes are in its pixels."""

    def __init__(self, picture: Image.Image) -> None:
        self._width, self._height = picture.size
        self._pixels = np.frombuffer(picture.tobytes("raw", "RGBX"), np.uint32)  # one read for each point

    def rings(self, boxes: Boxes, gap: float = GAP, points: slice = slice(None)) -> Ring:
        """`gap` pixels outside boxes [N, 4]."""
        centres, reaches = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2 + gap
        x, y = (
            (centres[:, axis, None] + reaches[:, axis, None] * OUTLINE[points, axis])
            .astype(np.intp)
            .clip(0, last)
            for axis, last in enumerate([self._width - 1, self._height - 1])
        )
        return self._pixels.take(y * self._width + x)[..., None].view(np.uint8)[..., :3].astype(np.int16)

    def best_matches(self, ring: Ring, boxes: Boxes) -> tuple[Boxes, NDArray[np.float64]]:
        """The few of `boxes` whose rings are most like `ring`, each nudged to its best, and their errors."""
        rough = mismatch(self.rings(boxes, points=_ROUGH), ring[_ROUGH])
        steps = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].reshape(2, -1).T
        steps = steps[np.abs(steps).sum(1).argsort(kind="stable")]  # a tie stays where it was
        near = boxes[rough.argsort(kind="stable")[:_REFINED], None] + np.tile(steps, 2)
        errors = mismatch(self.rings(near.reshape(-1, 4)), ring).reshape(near.shape[:2])
        return near[np.arange(len(near)), errors.argmin(1)], errors.min(1)


def mismatch(rings: Ring, ring: Ring) -> NDArray[np.float64]:
    """The mean difference, in levels."""
    return np.asarray(np.abs(rings - ring).sum((-2, -1), np.int32) / ring.size)


def contrast(ring: Ring) -> float:
    return float(np.abs(ring - ring.mean(0)).mean())


class UsualSurroundings:
    """The colours and contrasts of the rings round one class's real objects, in any arrangement."""

    def __init__(self, rings: Ring) -> None:
        self._known = _summaries(rings)
        to_another = np.sort(self._distances(self._known), 1)[:, 1]
        self._radius = max(_RADIUS_MARGIN * np.quantile(to_another, 0.9), _LEAST_RADIUS)

    def include(self, rings: Ring) -> NDArray[np.bool_]:
        return np.asarray(self._distances(_summaries(rings)).min(1) <= self._radius)

    def _distances(self, summaries: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(np.abs(summaries[:, None] - self._known).mean(2))


def _summaries(rings: Ring) -> NDArray[np.float64]:
    return np.hstack([rings.mean(1), rings.std(1)])
