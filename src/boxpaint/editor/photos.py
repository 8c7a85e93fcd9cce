"""The photographs that the server can paint into. A request names one only by the hash of its file."""

import hashlib
import io
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from boxpaint.data.images import open_rgb, reading
from boxpaint.editor.schemas import Photo
from boxpaint.errors import BoxpaintError
from boxpaint.formats.records import Record

MOST_PHOTO_PIXELS = 25_000_000
_MOST_HELD_PIXELS = 2**26  # 256 MiB, as Pillow keeps four bytes a pixel
_LEAST_CHARGE = 2**18  # what a tiny photograph counts as, which bounds their number too
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP")  # some of Pillow's other decoders start programs


class UnknownPhotoError(Exception):
    """The photograph was never sent, or has made way for others. The client can send it again."""


class Photos:
    """A dataset's photographs are read when needed, and uploads are held in memory only.

    The photographs that were used longest ago make way for new ones.
    """

    def __init__(self) -> None:
        self._records: dict[str, Record] = {}
        self._held: dict[str, Image.Image] = {}  # in the order of their last use

    def offer(self, record: Record) -> Photo:
        """Make a dataset's photograph available, without decoding it."""
        with reading(record.path), record.path.open("rb") as file:
            key = hashlib.file_digest(file, "sha256").hexdigest()
        self._records[key] = record
        return Photo(id=key, width=record.size[0], height=record.size[1])

    def receive(self, content: bytes) -> Photo:
        """Hold an uploaded file's picture. Messages leave the file's name to the page."""
        key = hashlib.sha256(content).hexdigest()
        if key not in self._held and key not in self._records:
            self._held[key] = _decode(content)
        width, height = self[key].size
        return Photo(id=key, width=width, height=height)

    def __getitem__(self, key: str) -> Image.Image:
        if key in self._held:
            photo = self._held.pop(key)
        elif record := self._records.get(key):
            photo = open_rgb(record.path, record.levels)
        else:
            raise UnknownPhotoError
        self._held[key] = photo
        while sum(max(p.width * p.height, _LEAST_CHARGE) for p in self._held.values()) > _MOST_HELD_PIXELS:
            del self._held[next(iter(self._held))]
        return photo


def _decode(content: bytes) -> Image.Image:
    """Through a file and `open_rgb`, so that the pixels are those that `generate --onto` starts from."""
    too_large = f"has over {MOST_PHOTO_PIXELS:,} pixels, the editor's limit. Shrink it or crop it."
    try:
        width, height = Image.open(io.BytesIO(content), formats=_FORMATS).size
    except Image.DecompressionBombError as error:
        raise BoxpaintError(too_large) from error
    except Exception as error:  # decoders raise a dozen kinds
        raise BoxpaintError("is not a JPEG, PNG, WebP, TIFF or BMP picture. Convert it to one.") from error
    if width * height > MOST_PHOTO_PIXELS:
        raise BoxpaintError(too_large)
    with TemporaryDirectory() as folder:
        (file := Path(folder, "upload")).write_bytes(content)
        try:
            return open_rgb(file)
        except BoxpaintError as error:
            raise BoxpaintError(str(error).removeprefix(f"{file}: ")) from error
