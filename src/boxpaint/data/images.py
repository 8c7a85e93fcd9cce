"""Opening pictures: upright, and as the RGB that a person would see."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import imagesize
import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from boxpaint.errors import BoxpaintError
from boxpaint.formats.records import Levels
from boxpaint.runtime.files import StrPath

MAX_PIXELS = 175_000_000  # just under where Pillow refuses

_TOO_LARGE = f"has more than {MAX_PIXELS:,} pixels. Shrink it or cut it into tiles."
_PAPER = (255, 255, 255, 255)
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class DamagedPictureError(BoxpaintError):
    """A picture's file is missing, cut short or not a picture."""


def read_header(path: str) -> tuple[int, int, int]:
    """Width and height as stored, and the EXIF orientation from 1 to 8, without decoding."""
    with reading(path):
        if path.lower().endswith((".jpg", ".jpeg")):  # several times faster than Pillow
            file = os.fsencode(path)  # as text, a path could be taken for an address and fetched
            header = imagesize.get_info(file, dpi=False, colors=False, channels=False, exif_rotation=False)
            width, height, orientation = header.width, header.height, header.rotation
        else:
            with Image.open(path) as picture:
                exif = Image.Exif()
                exif.load(picture.info.get("exif", b""))  # `getexif` would decode a whole PNG
                (width, height), orientation = picture.size, exif.get(Base.Orientation, 1)
        if min(width, height) < 1:
            raise ValueError("it has no picture's header")
    if width * height > MAX_PIXELS:
        raise BoxpaintError(f"{path}: {_TOO_LARGE}")
    return width, height, orientation if orientation in range(1, 9) else 1


def open_rgb(path: StrPath, levels: Levels | None = None) -> Image.Image:
    """The upright picture. What is transparent becomes white."""
    orientation = read_header(str(path))[2]  # the one that the boxes were placed by
    with reading(path), Image.open(path) as stored:
        stored.load()
        picture = _eight_bit(stored)
        if picture.has_transparency_data:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, _PAPER), picture.convert("RGBA"))
        picture = picture.convert("RGB")
    picture.info = {}
    return picture if orientation == 1 else picture.transpose(_TO_UPRIGHT[orientation])


def check_whole(path: str) -> None:
    """Raise if the picture is damaged. A JPEG is read to its end, but decoded at an eighth of its size."""
    with reading(path), Image.open(path) as stored:
        stored.draft(None, (1, 1))
        stored.load()


def _eight_bit(picture: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow would clip: integers from 0 to 65,535, floats from 0 to 1."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    values = np.nan_to_num(np.asarray(picture, np.float32))
    white = 65_535 if picture.mode != "F" else next((top for top in (1, 255) if values.max() <= top), 65_535)
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise BoxpaintError(f"{path}: {_TOO_LARGE}") from error
    except Exception as error:  # decoders raise a dozen kinds
        cause = getattr(error, "strerror", None) or error
        raise DamagedPictureError(
            f"{path}: is not a whole picture ({cause}). Replace or remove it."
        ) from error
