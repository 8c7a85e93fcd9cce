"""The scale of 16-bit and float pictures: which value is black, and which is white."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxpaint.formats.records import Levels

_CAMERA_BITS = (8, 10, 12, 14, 16)
_PIXELS_AN_OUTLIER = 100_000  # one value in so many may be a hot or a dead pixel
_OVERSHOOT = 0.25  # filtering leaves floats a little outside 0 to 1
_NO_DATA = 1e30  # GeoTIFFs mark empty pixels with the largest float


def extremes_of(values: NDArray[Any]) -> NDArray[np.float64]:
    """[3] whether the values are floats, then their lowest and their highest but for a few outliers."""
    is_float = values.dtype.kind == "f"
    flat = values[np.abs(values) < _NO_DATA] if is_float else values.ravel()
    skipped = flat.size // _PIXELS_AN_OUTLIER
    places = [skipped, flat.size - 1 - skipped]
    return np.array([is_float, *(np.partition(flat, places)[places] if flat.size else (0, 0))], float)


def levels_for(extremes: NDArray[np.float64]) -> Levels:
    """One scale for the pictures whose `extremes_of` are the rows of `extremes` [P, 3].

    A customary range is preferred to the exact one, so that adding a picture seldom changes the others.
    """
    integers, floats = (extremes[extremes[:, 0] == is_float, 1:] for is_float in (0, 1))
    low, high = float(integers.min(initial=0)), float(integers.max(initial=0))
    whole = low, next((2.0**bits - 1 for bits in _CAMERA_BITS if high < 2**bits), high)
    low, high = float(floats.min(initial=0)), float(floats.max(initial=0))
    high = next(
        (top for top in (1.0, 255.0) if top * _OVERSHOOT < high <= top * (1 + _OVERSHOOT)), high or 1.0
    )
    return whole, (low if low < -high * _OVERSHOOT else 0.0, high)


def to_eight_bits(values: NDArray[Any], levels: Levels) -> NDArray[np.uint8]:
    black, white = levels[values.dtype.kind == "f"]
    inside = np.nan_to_num(values.astype(np.float32), nan=black).clip(black, white)
    return ((inside - black) * (255 / (white - black))).round().astype(np.uint8)
