"""File names: matching the one in a label to the one on disk, and making one that every format can hold."""

import os
import re
import unicodedata
from urllib.parse import unquote

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".avif")
KNOWN_SUFFIXES = frozenset({*PICTURE_SUFFIXES, ".json", ".txt", ".xml"})

# Label Studio puts eight random hex digits before the name of an upload, and once the project's number too.
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(?:-|__)|\d{1,7}-[0-9a-f]{8}-")
_NOT_PORTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def name_key(name: str) -> str:
    """A base name without its suffixes, its case or the way that its accents are stored."""
    stem = name.rpartition("/")[2].strip()
    stem = (
        stem if stem.isascii() and stem.isprintable() else unicodedata.normalize("NFC", portable_stem(stem))
    ).lower()
    while stem[(dot := stem.rfind(".")) :] in KNOWN_SUFFIXES:
        stem = stem[:dot]
    return stem


def without_address(name: str) -> str:
    """The path in a name that was written as a web address, as Label Studio writes them."""
    return unquote(name).rpartition("?d=")[2].partition("?")[0]


def original_key(key: str) -> str:
    """The `uploaded_key` of the picture that Label Studio renamed to `key`, or "" if it has no prefix."""
    prefix = _UPLOAD_PREFIX.match(key)
    return uploaded_key(key[prefix.end() :]) if prefix else ""


def uploaded_key(key: str) -> str:
    """What an upload leaves of a name: spaces become underscores, and most punctuation goes."""
    return re.sub(r"[^-\w.]", "", key.replace(" ", "_"))


def portable_stem(stem: str) -> str:
    """A name that JSON, XML and lists can hold. Bytes that are not UTF-8 are taken for Latin-1."""
    if re.search(r"[\udc80-\udcff]", stem):
        stem = os.fsencode(stem).decode("latin-1")
    return _NOT_PORTABLE.sub("_", stem)
