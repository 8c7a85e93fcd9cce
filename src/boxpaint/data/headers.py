"""Measuring a dataset's pictures: each one's header, and one scale for those with deep values."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from boxpaint.data.bands import Traits
from boxpaint.data.images import DamagedPictureError, UnsupportedPictureError, read_extremes, read_header
from boxpaint.data.levels import levels_for
from boxpaint.data.pixels import each_picture
from boxpaint.formats.index_cache import Arrays, cached
from boxpaint.formats.labels import Labels
from boxpaint.formats.notes import Notes
from boxpaint.formats.records import Levels
from boxpaint.runtime import terminal

_HEADERS_A_TICK = 500
_DAMAGED, _UNSUPPORTED = 0, -1  # in place of a width
_REMARKS = {
    Traits.PAGES_AS_CHANNELS: "TIFFs of two or three grey pages, read as the red, green and blue channels",
    Traits.FOURTH_BAND: "TIFFs with a fourth band, read without it",
    Traits.MORE_FRAMES: "animations and TIFFs with smaller pages, of which the first frame is read",
}


def measure(labels: Labels, notes: Notes) -> tuple[Labels, NDArray[np.intp], Levels | None]:
    """The labels of the pictures that can be used, their headers [P, 4], and the scale of their values."""
    index = {path: at for at, path in enumerate(dict.fromkeys(labels.pictures))}
    paths = list(index)
    measured = cached("headers", paths, lambda: _read_headers(paths))["headers"]
    widths, traits = measured[:, 0], measured[:, 3]
    if (widths <= 0).all():
        read_header(paths[0])  # raises, with the cause
    notes.add_each("files that are not pictures, left out", paths, np.flatnonzero(widths == _DAMAGED))
    notes.add_each(
        "TIFFs with more pages or bands than RGB shows, left out",
        paths,
        np.flatnonzero(widths == _UNSUPPORTED),
    )
    for trait, remark in _REMARKS.items():
        notes.add_each(remark, paths, np.flatnonzero(traits & trait))
    levels = None
    if (traits & Traits.READ_AS_VALUES).any():
        levels = _levels(list(compress(paths, traits & Traits.DEEP)), notes)
    headers = measured[[index[path] for path in labels.pictures]]
    return labels.with_pictures(headers[:, 0] > 0), headers[headers[:, 0] > 0], levels


def _read_headers(paths: list[str]) -> Arrays:
    headers: list[tuple[int, ...]] = []
    with terminal.progress("Measuring pictures", len(paths)) as bar:
        for at, path in enumerate(paths):
            try:
                headers.append(read_header(path))
            except DamagedPictureError as error:
                headers.append(
                    (_UNSUPPORTED if isinstance(error, UnsupportedPictureError) else _DAMAGED, 0, 0, 0)
                )
            if at % _HEADERS_A_TICK == 0:
                bar.update(at)
    return {"headers": np.array(headers, np.intp)}


def _levels(paths: list[str], notes: Notes) -> Levels:
    def decode() -> Arrays:
        found = each_picture("Measuring brightness", read_extremes, paths)
        return {"extremes": np.array([each for each in found if isinstance(each, np.ndarray)]).reshape(-1, 3)}

    extremes = cached("extremes", paths, decode)["extremes"]
    levels = levels_for(extremes)
    for is_float, (black, white) in enumerate(levels):
        if count := int((extremes[:, 0] == is_float).sum()):
            kind = "float" if is_float else f"{int(white - black).bit_length()}-bit"
            notes.add(
                f"pictures with {kind} values, shown from {black:g} (black) to {white:g} (white)",
                paths[0],
                count,
            )
    return levels
