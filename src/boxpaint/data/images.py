"""Opening pictures: upright, and as the RGB that a person would see."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import imagesize
import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base

from boxpaint.data.bands import Traits, UnsupportedBandsError, read_values, require_known_bands, traits_of
from boxpaint.data.levels import extremes_of, levels_for, to_eight_bits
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


class UnsupportedPictureError(DamagedPictureError):
    """A picture's file is whole, but has more pages or bands than RGB can show."""


class Header(NamedTuple):
    width: int  # as stored, before any EXIF turn
    height: int
    orientation: int  # EXIF's, from 1 to 8
    traits: Traits


def read_header(path: str) -> Header:
    """What a picture's file says of itself, without decoding it."""
    with reading(path):
        if path.lower().endswith((".jpg", ".jpeg")):  # several times faster than Pillow
            file = os.fsencode(path)  # as text, a path could be taken for an address and fetched
            header = imagesize.get_info(file, dpi=False, colors=False, channels=False, exif_rotation=False)
            width, height, orientation, traits = header.width, header.height, header.rotation, Traits.NONE
        else:
            with Image.open(path) as picture:
                exif = Image.Exif()
                exif.load(picture.info.get("exif", b""))  # `getexif` would decode a whole PNG
                (width, height), orientation = picture.size, exif.get(Base.Orientation, 1)
                traits = traits_of(picture)
        if min(width, height) < 1:
            raise ValueError("it has no picture's header")
    if width * height > MAX_PIXELS:
        raise BoxpaintError(f"{path}: {_TOO_LARGE}")
    return Header(width, height, orientation if orientation in range(1, 9) else 1, traits)


def open_rgb(path: StrPath, levels: Levels | None = None, least_side: int | None = None) -> Image.Image:
    """Decode a picture.

    Args:
        path: The picture's file.
        levels: Its dataset's scale for 16-bit and float values. Default: a scale for this picture alone.
        least_side: For a thumbnail. A JPEG is decoded smaller, which is quicker, while both sides reach this.

    Returns:
        The upright picture. What is transparent is white.
    """
    header = read_header(str(path))  # its orientation is the one that the boxes were placed by
    with reading(path):
        if header.traits & Traits.READ_AS_VALUES:
            values, alpha = read_values(path, header.traits)
            if header.traits & Traits.DEEP:
                values = to_eight_bits(values, levels or levels_for(extremes_of(values)[None]))
            picture = Image.fromarray(values).convert("RGB")
            if alpha is not None:
                picture.putalpha(alpha)
        else:
            with Image.open(path) as picture:
                if least_side:
                    picture.draft(None, (least_side, least_side))
                picture.load()
        return as_upright_rgb(picture, header.orientation)


def as_upright_rgb(picture: Image.Image, orientation: int | None = None) -> Image.Image:
    """A copy of a decoded picture, as a person sees it.

    Args:
        picture: In any mode of 8 bits or fewer.
        orientation: EXIF's, from 1 to 8. Default: the picture's own.

    Returns:
        The upright picture, without metadata. What is transparent is white.
    """
    if picture.mode.startswith(("I", "F")):
        raise BoxpaintError(
            f"the photograph has the deep mode {picture.mode}. Give its file, which is scaled to 8 bits."
        )
    turn = _TO_UPRIGHT.get(orientation or picture.getexif().get(Base.Orientation, 1))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, _PAPER), picture.convert("RGBA"))
    picture = picture.convert("RGB")
    picture.info = {}
    return picture if turn is None else picture.transpose(turn)


def read_extremes(path: str) -> NDArray[np.float64]:
    """As `extremes_of`, for the file of a 16-bit or float picture."""
    traits = read_header(path).traits
    with reading(path):
        return extremes_of(read_values(path, traits)[0])


def check_whole(path: str) -> None:
    """Raise if the picture is damaged. A JPEG is read to its end, but decoded at an eighth of its size."""
    with reading(path), Image.open(path) as stored:
        if (traits := traits_of(stored)) & Traits.PAGES_AS_CHANNELS:
            read_values(path, traits)
        stored.draft(None, (1, 1))
        stored.load()


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Turn whatever reading a picture raises into a message that names it."""
    try:
        try:
            yield
        except UnidentifiedImageError:
            require_known_bands(path)
            raise
    except Image.DecompressionBombError as error:
        raise BoxpaintError(f"{path}: {_TOO_LARGE}") from error
    except UnsupportedBandsError as error:
        raise UnsupportedPictureError(
            f"{path}: is a TIFF with {error}. Choose what to show, and save it as one grey or RGB picture."
        ) from error
    except Exception as error:  # decoders raise a dozen kinds
        cause = getattr(error, "strerror", None) or error
        raise DamagedPictureError(
            f"{path}: is not a whole picture ({cause}). Replace or remove it."
        ) from error
