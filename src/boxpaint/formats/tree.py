"""The files of a dataset, listed once."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from boxpaint.errors import BoxpaintError
from boxpaint.formats.generated import is_generated
from boxpaint.formats.splits import split_of_folders

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".avif")
_PEEKED_BYTES = 16_384


class Tree:
    """Everything under DATA if it is a folder, and everything beside it if it is a file.

    Folders inside it that Boxpaint generated are left out, unless `with_generated` is set.
    """

    def __init__(self, path: Path, with_generated: bool = False) -> None:
        self.path, self._with_generated = path, with_generated
        self.generated: list[str] = []  # the folders left out
        self.is_one_file = path.is_file()
        self.root = path.parent if self.is_one_file else path
        self._walked: set[str] = set()
        self._splits: dict[str, str] = {}

    @cached_property
    def _by_suffix(self) -> defaultdict[str, list[str]]:
        return self._walk(self.root, defaultdict(list))

    def include(self, folder: Path) -> None:
        """Add a folder that the dataset's own files point to."""
        self._walk(folder, self._by_suffix)

    def all_files(self, *suffixes: str) -> list[str]:
        return sorted(file for suffix in suffixes for file in self._by_suffix[suffix])

    def files(self, *suffixes: str) -> list[Path]:
        """The files that DATA stands for: itself alone, if it is a file."""
        if self.is_one_file:
            return [self.path] if self.path.suffix.lower() in suffixes else []
        return list(map(Path, self.all_files(*suffixes)))

    def named(self, name: str) -> Path | None:
        """The file of that name that lies least deep."""
        found = (file for file in self._by_suffix[Path(name).suffix] if file.endswith(os.sep + name))
        return min(map(Path, found), key=lambda file: (len(file.parts), file), default=None)

    def split_of(self, folder: str) -> str:
        """The split that a folder's name, or one above it inside the dataset, stands for."""
        if folder not in self._splits:
            self._splits[folder] = split_of_folders(Path(os.path.relpath(folder, self.root)).parts)
        return self._splits[folder]

    def _walk(self, top: Path, found: defaultdict[str, list[str]]) -> defaultdict[str, list[str]]:
        folders = [str(top)]
        while folders:
            folder = folders.pop()
            if (real := os.path.realpath(folder)) in self._walked:  # links may form a loop
                continue
            self._walked.add(real)
            inner = []
            try:
                entries = list(os.scandir(folder))
            except OSError as error:
                raise BoxpaintError(
                    f"{folder}: {error.strerror}. Make it readable, or move it away."
                ) from error
            if folder != str(top) and not self._with_generated and is_generated({e.name for e in entries}):
                self.generated.append(folder)
                continue
            for entry in entries:
                name = entry.name
                if name.startswith(".") or name in ("__MACOSX", "lost+found", "@eaDir"):
                    continue
                if entry.is_dir():
                    inner.append(entry.path)
                else:
                    found[name[name.rfind(".") :].lower()].append(entry.path)
            folders += sorted(inner, reverse=True)
        return found


def holds(file: Path, pattern: re.Pattern[bytes]) -> bool:
    """Whether `pattern` occurs near either end of a file. That tells formats apart without parsing them."""
    with file.open("rb") as opened:
        ends = opened.read(_PEEKED_BYTES)
        opened.seek(max(opened.seek(0, os.SEEK_END) - _PEEKED_BYTES, len(ends)))
        ends += opened.read()
    # Without its zero bytes UTF-16 matches too, and so gets its reader's answer rather than "not found".
    return pattern.search(ends.replace(b"\0", b"")) is not None


def in_folders_holding(files: list[Path], pattern: re.Pattern[bytes]) -> list[Path]:
    """The files that match and their neighbours, so that a damaged one is not passed over."""
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.parent].append(file)
    return [file for group in by_folder.values() if any(holds(f, pattern) for f in group) for file in group]
