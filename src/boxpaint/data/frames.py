"""From boxes as their files state them to boxes in fractions of the upright picture."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import FRACTIONS, Labels
from boxpaint.formats.notes import Notes
from boxpaint.layout import MAX_OVERSHOOT

_ROUNDING = 1e-4  # an overshoot this small comes from writing few digits, and is not worth a note
_MANY_BOXES = 20
_SAME_SHAPE = 0.02  # by this share, resizing may change the ratio of the sides


def to_upright_fractions(labels: Labels, headers: NDArray[np.intp], notes: Notes) -> Labels:
    """Labels whose sizes are the upright pictures' own, and whose boxes lie inside them and have area.

    `headers` [P, 4] has each picture's `Header`.
    """
    labels = _with_ordered_corners(labels, notes)

    stored, orientations = headers[:, :2], headers[:, 2]
    upright = np.where(orientations[:, None] >= 5, stored[:, ::-1], stored)
    frames, as_stored, lost = _frames(labels, upright, orientations, notes)
    boxes = labels.boxes / np.tile(frames, 2)[labels.owners]
    to_turn = as_stored[labels.owners]
    boxes[to_turn] = _turned(boxes[to_turn], orientations[labels.owners[to_turn]])
    _refuse_other_units(labels, boxes, upright)
    return _clipped(replace(labels, boxes=boxes, sizes=upright.astype(float)).with_pictures(~lost), notes)


def _with_ordered_corners(labels: Labels, notes: Notes) -> Labels:
    finite = np.isfinite(labels.boxes).sum(1) == 4
    notes.add_each(
        "boxes with a value that is no finite number, dropped", labels.pictures, labels.owners[~finite]
    )
    labels = labels.with_boxes(finite)
    backwards = (labels.boxes[:, :2] > labels.boxes[:, 2:]).any(1)
    notes.add_each(
        "boxes with their corners swapped, put in order", labels.pictures, labels.owners[backwards]
    )
    boxes = labels.boxes.copy()
    boxes[backwards] = _in_order(boxes[backwards])
    return replace(labels, boxes=boxes)


def _frames(
    labels: Labels, upright: NDArray[np.intp], orientations: NDArray[np.intp], notes: Notes
) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_]]:
    """The frame [P, 2] of each picture's boxes; whether it precedes the EXIF turn; whether it is lost."""
    known = np.isfinite(labels.sizes.sum(1)) & (labels.sizes.min(1) > 0)
    stated = np.where(known[:, None], labels.sizes, upright)
    in_pixels = (stated != FRACTIONS).any(1)
    differs = in_pixels & (stated != upright).any(1)
    sideways = orientations >= 5

    reach = np.zeros_like(stated)
    np.maximum.at(reach, labels.owners, labels.boxes[:, 2:] / (1 + MAX_OVERSHOOT))

    def fit(frames: NDArray[np.float64] | NDArray[np.intp]) -> NDArray[np.bool_]:
        return (frames - reach).min(1) >= 0

    # A stated size that is wide where the upright picture is tall, or the reverse, is the stored frame.
    shape = np.sign(stated[:, 0] - stated[:, 1]) * np.sign(upright[:, 0] - upright[:, 1])
    only_fits_stored = sideways & in_pixels & ~differs & ~fit(upright) & fit(upright[:, ::-1])
    stated[only_fits_stored] = upright[only_fits_stored, ::-1]
    only_fits_upright = differs & ~fit(stated) & fit(upright)
    as_stored = sideways & ((shape < 0) & ~only_fits_upright | only_fits_stored)
    # A half turn or a square shows nothing by its size: it follows the dataset's other turned pictures.
    telling = sideways & in_pixels & (shape != 0) & (known | only_fits_stored)
    if 2 * as_stored.sum() > telling.sum():
        as_stored |= (orientations > 1) & ~telling
        unsized = sideways & ~known
        stated[unsized] = upright[unsized, ::-1]

    # Without EXIF, swapped sides mean a quarter turn whose direction is lost, or a width and a height
    # written the wrong way round. Boxes that fit both frames follow the dataset's other such pictures.
    is_transposed = np.isclose(stated[:, 0] / stated[:, 1], upright[:, 1] / upright[:, 0], _SAME_SHAPE)
    swapped = differs & ~as_stored & (shape < 0) & is_transposed
    is_miswritten = (swapped & only_fits_upright).any() and not (swapped & ~fit(upright)).any()
    lost = swapped & ~only_fits_upright & (labels.counts() > 0) & (not is_miswritten)
    wrong = ~as_stored & ~lost & (only_fits_upright | swapped)
    resized = differs & ~(as_stored | lost | wrong)
    for reason, which in (
        ("pictures labelled before their EXIF turn, boxes turned with them", as_stored),
        ("pictures whose stated size is wrong, measured instead", wrong),
        ("pictures resized since they were labelled, boxes scaled with them", resized),
        ("pictures turned since they were labelled, with no EXIF to say how, left out", lost),
    ):
        notes.add_each(reason, labels.pictures, np.flatnonzero(which))
    return np.where(wrong[:, None], upright, stated), as_stored, lost


def _turned(boxes: NDArray[np.float64], orientations: NDArray[np.intp]) -> NDArray[np.float64]:
    """Each EXIF orientation is a transposition or not, then a mirroring of x, of y, of both or of neither."""
    boxes = np.where(orientations[:, None] >= 5, boxes[:, [1, 0, 3, 2]], boxes)
    mirrored = np.stack([np.isin(orientations, (2, 3, 6, 7)), np.isin(orientations, (3, 4, 7, 8))] * 2, 1)
    return _in_order(np.where(mirrored, 1 - boxes, boxes))


def _in_order(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)


def _refuse_other_units(labels: Labels, boxes: NDArray[np.float64], upright: NDArray[np.intp]) -> None:
    """Clipping would hide a converter's mistake that spoils every box."""
    if not len(boxes):
        return
    if labels.boxes.max() <= 2 and (boxes[:, 2:] * upright[labels.owners]).max() <= 2:
        raise BoxpaintError(
            f"{labels.sources[labels.owners[0]]}: every box lies within two pixels of the corner, so they "
            "look like fractions. Multiply them by the picture's width and height."
        )
    far_out = (boxes[:, 2:] > 1 + 4 * MAX_OVERSHOOT).any(1)
    if far_out.sum() >= max(_MANY_BOXES, len(boxes) / 4):
        raise BoxpaintError(
            f"{labels.sources[labels.owners[far_out.argmax()]]}: {far_out.sum():,} of {len(boxes):,} boxes "
            "reach far outside their pictures. Check that the stated sizes are right, and that corners were "
            "not written where the format has a width and a height."
        )


def _clipped(labels: Labels, notes: Notes) -> Labels:
    boxes = labels.boxes.clip(0, 1)
    has_area = (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
    moved = (np.abs(boxes - labels.boxes) > _ROUNDING).any(1)
    for reason, which in (
        ("boxes that leave their picture, clipped", moved & has_area),
        ("boxes outside their picture, dropped", moved & ~has_area),
        ("boxes without area, dropped", ~moved & ~has_area),
    ):
        notes.add_each(reason, labels.pictures, labels.owners[which])
    return replace(labels, boxes=boxes).with_boxes(has_area)
