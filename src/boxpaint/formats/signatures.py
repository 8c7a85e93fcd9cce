"""Telling a file's format from its two ends, without parsing it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from boxpaint.errors import BoxpaintError
from boxpaint.runtime.files import StrPath

Signature = Callable[[bytes], object]  # true for the ends of a format's file

_PEEKED_BYTES = 16_384


def signature(pattern: bytes) -> Signature:
    return re.compile(pattern).search


def ends_of(file: StrPath) -> bytes:
    """The first and last bytes of a file."""
    try:
        with open(file, "rb") as opened:  # noqa: PTH123
            ends = opened.read(_PEEKED_BYTES)
            opened.seek(max(opened.seek(0, os.SEEK_END) - _PEEKED_BYTES, len(ends)))
            ends += opened.read()
    except OSError as error:
        raise BoxpaintError(f"{file}: could not be read: {error.strerror}.") from error
    # Without its zero bytes UTF-16 matches too, and so gets its reader's answer rather than "not found".
    return ends.replace(b"\0", b"")


def by_folder(files: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for file in files:
        groups[file.rpartition(os.sep)[0]].append(file)
    return groups
