"""The files of a dataset, listed once."""

import os
from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePath

from boxpaint.errors import BoxpaintError
from boxpaint.formats.generated import is_generated
from boxpaint.formats.names import PICTURE_SUFFIXES, name_key, original_key, uploaded_key, without_address
from boxpaint.formats.splits import split_of_file, split_of_folders

__all__ = ["PICTURE_FOLDERS", "PICTURE_SUFFIXES", "Tree", "folders_below"]

PICTURE_FOLDERS = ("images", "JPEGImages", "image_2")
_LABEL_FOLDERS = ("annotations", "labels")
_CLUTTER = ("__MACOSX", "lost+found", "@eaDir")


class Tree:
    """Everything under DATA if it is a folder, and everything beside it if it is a file.

    Args:
        path: DATA.
        images: The folder of the pictures, if the user named one.
        with_generated: Whether to list the folders inside that Boxpaint generated.
    """

    def __init__(self, path: Path, images: Path | None = None, with_generated: bool = False) -> None:
        self.path, self._images, self._with_generated = path, images, with_generated
        self.is_one_file = path.is_file()
        self.root = path.parent if self.is_one_file else path
        self.generated: list[str] = []  # the folders left out, once any files have been asked for
        self._walked: set[str] = set()
        self._splits: dict[str, str] = {}

    @cached_property
    def pictures(self) -> "Tree":
        """Where pictures are looked for: in `images`, else with the labels, else where custom puts them."""
        if self._images is not None:
            return Tree(self._images)
        if self.root.name.lower() in _LABEL_FOLDERS:
            return Tree(self.root.parent)
        if not any(self._by_suffix[suffix] for suffix in PICTURE_SUFFIXES):
            for beside in (self.root.parent / name for name in PICTURE_FOLDERS):
                if beside.is_dir():
                    return Tree(beside)
        return self

    def include(self, folder: Path) -> None:
        """Add a folder that the dataset's own files point to."""
        self._walk(folder, self._by_suffix)
        for derived in ("_by_key", "_by_uploaded_key", *(() if self._images else ("pictures",))):
            self.__dict__.pop(derived, None)

    def all_files(self, *suffixes: str) -> list[str]:
        """The files with one of these lower-case suffixes, in order."""
        return sorted(file for suffix in suffixes for file in self._by_suffix[suffix])

    def files(self, *suffixes: str) -> list[str]:
        """As `all_files`, but DATA alone if it is a file."""
        if self.is_one_file:
            return [str(self.path)] if self.path.suffix.lower() in suffixes else []
        return self.all_files(*suffixes)

    def named(self, name: str) -> Path | None:
        """The file of that name that lies least deep."""
        found = (file for file in self._by_suffix[Path(name).suffix] if file.endswith(os.sep + name))
        return min(map(Path, found), key=lambda file: (len(file.parts), file), default=None)

    def pictures_named(self, name: str, uploads: bool = True) -> list[str]:
        """The pictures that have the stem of `name` or, with `uploads`, had it before Label Studio."""
        found = self._by_key.get(name_key(name))
        if found or not uploads:
            return found or []
        key = name_key(without_address(name))
        return self._by_key.get(key) or self._by_uploaded_key.get(original_key(key) or "/", [])

    def split_of(self, folder: str) -> str:
        """The split that a folder's name, or one above it inside the dataset, stands for."""
        if folder not in self._splits:
            self._splits[folder] = split_of_folders(folders_below(self.root, Path(folder)))
        return self._splits[folder]

    def split_of_file(self, file: Path) -> str:
        """The split that a file of many pictures' labels stands for: by its name, else by its folder's."""
        return split_of_file(file.stem) or self.split_of(str(file.parent))

    @cached_property
    def _by_suffix(self) -> defaultdict[str, list[str]]:
        return self._walk(self.root, defaultdict(list))

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for file in self.all_files(*PICTURE_SUFFIXES):
            found.setdefault(name_key(file.rpartition(os.sep)[2]), []).append(file)
        return found

    @cached_property
    def _by_uploaded_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for key, files in self._by_key.items():
            found.setdefault(uploaded_key(key), []).extend(files)
        return found

    def _walk(self, top: Path, found: defaultdict[str, list[str]]) -> defaultdict[str, list[str]]:
        folders = [str(top)]
        while folders:
            folder = folders.pop()
            if (real := os.path.realpath(folder)) in self._walked:  # links may form a loop
                continue
            self._walked.add(real)
            try:
                entries = list(os.scandir(folder))
            except OSError as error:
                raise BoxpaintError(
                    f"{folder}: {error.strerror}. Make it readable, or move it away."
                ) from error
            if folder != str(top) and not self._with_generated and is_generated({e.name for e in entries}):
                self.generated.append(folder)
                continue
            inner = []
            for entry in entries:
                name = entry.name
                if name.startswith(".") or name in _CLUTTER:
                    continue
                if entry.is_dir():
                    inner.append(entry.path)
                else:
                    found[name[name.rfind(".") :].lower()].append(entry.path)
            folders += sorted(inner, reverse=True)
        return found


def folders_below(root: PurePath, folder: PurePath) -> tuple[str, ...]:
    """The names in `folder` after those that it shares with `root`. The two may be on different drives."""
    shared = sum(takewhile(bool, map(eq, root.parts, folder.parts)))
    return folder.parts[shared:]
