"""Refusing a synthetic dataset that has seen the pictures which would score it."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from boxpaint.data.dataset import Dataset
from boxpaint.data.holdout import picture_digests
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError
from boxpaint.synthesis.journal import seen_by

_GRID = 500  # boxes that round to the same place on it are the same
_FEWEST_BOXES, _SAME_PICTURE = 3, 0.7  # a picture is known by this share of its boxes, if it has so many


def require_no_leak(scored: Split, real: Split, synthetic: Dataset) -> None:
    """`real` is the real training split, and `synthetic` has a training split."""
    made, digests = synthetic.splits["train"], picture_digests(scored)
    folder = synthetic.path if synthetic.path.is_dir() else synthetic.path.parent
    signs = {
        "is among its training pictures": np.isin(digests, picture_digests(made)),
        "was seen by it or by its generator": np.isin(digests, seen_by(folder.expanduser())),
        # Boxes that the real training pictures have too, as neighbouring frames of a video do, prove nothing.
        "has the same boxes as one of its pictures": _recur(scored, made) & ~_recur(scored, real),
    }
    for sign, leaked in signs.items():
        if leaked.any():
            raise BoxpaintError(
                f"{synthetic.path}: cannot be scored fairly, as {scored.files[leaked.argmax()]} {sign} "
                f"({leaked.sum():,} of {len(scored):,} pictures to score on). Train the generator and "
                "synthesize on this dataset's training split alone, or score on another --split."
            )


def _recur(pictures: Split, others: Split) -> NDArray[np.bool_]:
    """[P] whether most of a picture's boxes are also in one of the others."""
    own = [_keys(pictures, index) for index in range(len(pictures))]
    owners: dict[bytes, list[int]] = {}
    for index, keys in enumerate(own):
        for key in keys if len(keys) >= _FEWEST_BOXES else ():
            owners.setdefault(key, []).append(index)
    found = np.zeros(len(pictures), bool)
    for other in range(len(others)):
        shared = Counter(index for key in _keys(others, other) for index in owners.get(key, ()))
        found[[index for index, count in shared.items() if count >= _SAME_PICTURE * len(own[index])]] = True
    return found


def _keys(split: Split, index: int) -> set[bytes]:
    boxes = split.boxes[split.offsets[index] : split.offsets[index + 1]]
    # The odd shift keeps whole pixels off the points where rounding could go either way.
    return {each.tobytes() for each in (boxes * _GRID + 0.437).astype(np.int16)}
