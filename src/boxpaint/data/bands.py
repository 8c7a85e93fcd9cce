"""Pictures that are more than 8-bit grey or RGB: deeper values, several pages, or a fourth band."""

import enum
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageSequence, TiffImagePlugin
from PIL.ExifTags import Base

from boxpaint.runtime.files import StrPath

_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")  # Pillow's names for the stored layout
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class Traits(enum.IntFlag):
    NONE = 0
    DEEP = 1  # more than 8 bits a value
    PAGES_AS_CHANNELS = 2  # two or three grey pages of one size
    FOURTH_BAND = 4  # which is not declared to be transparency: near infrared, often
    MORE_FRAMES = 8  # smaller pages, or an animation
    READ_AS_VALUES = DEEP | PAGES_AS_CHANNELS | FOURTH_BAND


class UnsupportedBandsError(Exception):
    """The message is what the TIFF has, such as "5 bands"."""


def traits_of(picture: ImageFile.ImageFile) -> Traits:
    """What sets an opened picture apart, from its headers alone."""
    is_deep = picture.mode.startswith(("I", "F")) or _DEEP_COLOUR.fullmatch(_stored_mode(picture))
    traits = Traits.DEEP if is_deep else Traits.NONE
    has_frames = picture.format != "MPO" and getattr(picture, "is_animated", False)
    if not isinstance(picture, TiffImagePlugin.TiffImageFile):
        return traits | Traits.MORE_FRAMES if has_frames else traits
    tags = picture.tag_v2
    bands, has_alpha = tags.get(Base.SamplesPerPixel, 1), {1, 2} & set(tags.get(Base.ExtraSamples, ()))
    if bands > 4 and picture.mode != "CMYK":
        raise UnsupportedBandsError(f"{bands} bands")
    if bands > 1 and tags.get(Base.PlanarConfiguration) == 2 and max(tags[Base.BitsPerSample]) > 8:
        raise UnsupportedBandsError(f"{bands} bands of 16 bits in separate planes")
    if bands == 4 and picture.mode.startswith("RGB") and not has_alpha:
        traits |= Traits.FOURTH_BAND
    if not has_frames:
        return traits
    size, mode = picture.size, picture.mode
    pages = [page.mode for page in ImageSequence.Iterator(picture) if page.width >= size[0]]
    if len(pages) > 1 and (
        len(pages) > 3 or set(pages) != {mode} or len(picture.getbands()) > 1 or mode in ("1", "P")
    ):
        raise UnsupportedBandsError(f"{len(pages)} pages")
    picture.seek(0)
    return traits | (Traits.PAGES_AS_CHANNELS if len(pages) > 1 else Traits.MORE_FRAMES)


def require_known_bands(path: StrPath) -> None:
    """For a file that Pillow cannot open: raise `UnsupportedBandsError` if it is a TIFF with a header."""
    with Path(path).open("rb") as file:
        if (head := file.read(16))[:4] not in TiffImagePlugin.PREFIXES:
            return
        tags = TiffImagePlugin.ImageFileDirectory_v2(head if b"+" in head[2:4] else head[:8])
        file.seek(tags.next)
        tags.load(file)
        bands, bits = tags.get(Base.SamplesPerPixel, 1), tags.get(Base.BitsPerSample)
    if bits:
        raise UnsupportedBandsError(f"{bands} band{'s' * (bands != 1)} of {max(bits)} bits")


def read_values(path: StrPath, traits: Traits) -> tuple[NDArray[Any], Image.Image | None]:
    """The stored values, [H, W] or [H, W, 3], and the transparency if there is any."""
    with Image.open(path) as picture:
        if traits & Traits.PAGES_AS_CHANNELS:
            width = picture.width
            pages = [np.array(page) for page in ImageSequence.Iterator(picture) if page.width >= width]
            return np.dstack([*pages, np.zeros_like(pages[0])][:3]), None
        values = np.array(picture)
        has_alpha = picture.mode == "RGBA" and not traits & Traits.FOURTH_BAND
        alpha = picture.getchannel("A") if has_alpha else None
    if values.ndim == 3 and traits & Traits.DEEP:
        values = values.astype(np.uint16) << 8 | _low_bytes(path)
    return values[:, :, :3] if values.ndim == 3 else values, alpha


def _low_bytes(path: StrPath) -> NDArray[np.uint8]:
    """Pillow keeps the high byte of 16-bit colour. Told the opposite byte order, it keeps the low one."""
    with Image.open(path) as picture:
        stored = _stored_mode(picture)
        swapped = stored[:-1] + _OTHER_BYTE[stored[-1]]
        picture.tile = [
            tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
            for tile in picture.tile
        ]
        return np.array(picture)


def _stored_mode(picture: ImageFile.ImageFile) -> str:
    arguments = picture.tile[0].args if picture.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)
