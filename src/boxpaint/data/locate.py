"""Finding the picture that a label means, however its name was written."""

import os
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, LabelsBuilder, concatenate
from boxpaint.formats.notes import Notes
from boxpaint.formats.tree import PICTURE_SUFFIXES, Tree

_PICTURE_FOLDERS = ("images", "JPEGImages")
_LABEL_FOLDERS = ("annotations", "labels")


def picture_tree(data: Tree, images: Path | None) -> Tree:
    """Where pictures are looked for: --images, else with the labels, else where custom puts them."""
    if images is not None:
        if not images.is_dir():
            raise BoxpaintError(f"{images}: is not a folder. --images takes the folder of the pictures.")
        return Tree(images)
    if data.root.name.lower() in _LABEL_FOLDERS:
        return Tree(data.root.parent)
    if not data.all_files(*PICTURE_SUFFIXES):
        for beside in (data.root.parent / name for name in _PICTURE_FOLDERS):
            if beside.is_dir():
                return Tree(beside)
    return data


def locate(labels: Labels, data: Tree, pictures: Tree, by_stem: bool, notes: Notes) -> Labels:
    """Labels with paths for names. With `by_stem`, any suffix matches and unlabelled pictures are added."""
    finder = _Finder(data, pictures, by_stem)
    paths = list(map(finder.find, labels.pictures, labels.sources, labels.splits))
    found = np.fromiter(map(bool, paths), bool, len(paths))
    missing = np.flatnonzero(~found)
    if 2 * len(missing) > len(paths):
        name = labels.pictures[missing[0]]
        raise BoxpaintError(
            f"{labels.sources[missing[0]]}: its picture {_without_suffix(name) if by_stem else name!r} is not "
            f"under {pictures.root} ({len(missing):,} of {len(paths):,} are missing). "
            "Say where the pictures are with --images."
        )
    for at in missing:
        name, source = labels.pictures[at], labels.sources[at]
        notes.add("missing pictures, left out", source if source.endswith(name) else f"{name} in {source}")
    labels = replace(labels, pictures=paths).with_pictures(found)

    taken = set(paths)
    if data.is_one_file and by_stem:
        return labels
    folders = {os.path.dirname(path) for path in taken} if len(taken) < len(finder.files) else set()
    others = [file for file in finder.files if file not in taken and os.path.dirname(file) in folders]
    if not by_stem:
        notes.add_each("pictures that no label file lists, left out", others, np.arange(len(others)))
        return labels
    stems = set(map(_without_suffix, taken))  # `a.png` beside a labelled `a.jpg` is no background
    backgrounds = LabelsBuilder()
    for file in others:
        if _without_suffix(file) not in stems:
            backgrounds.add_picture(file, Path(file))
    return concatenate([labels, backgrounds.build()])


class _Finder:
    def __init__(self, data: Tree, pictures: Tree, by_stem: bool) -> None:
        self._data, self._pictures, self._by_stem = data, pictures, by_stem
        self.files = pictures.all_files(*PICTURE_SUFFIXES)
        self._named: defaultdict[str, list[str]] = defaultdict(list)
        self._splits: dict[str, str] = {}
        for file in self.files:
            folder, _, name = file.rpartition(os.sep)
            self._named[self._key(name)].append(file)
            self._splits[file] = pictures.split_of(folder or os.sep)
        self._splits_present = set(self._splits.values())

    def find(self, name: str, source: str, split: str) -> str:
        """The picture's path, or "" if there is none."""
        if name in self._splits:
            return name
        name = name.replace("\\", "/")
        candidates = self._candidates(name) or self._candidates(name := unquote(name))
        split = split or self._data.split_of(os.path.dirname(source))
        if split and split in self._splits_present:  # val/1.jpg must not stand in for a lost train/1.jpg
            candidates = [c for c in candidates if self._splits[c] in ("", split) or _shared_end(c, name) > 1]
        if len(candidates) == 1:
            return candidates[0]
        if not candidates:
            as_written = os.path.normpath(os.path.join(os.path.dirname(source), name))
            is_there = self._pictures is self._data and name.lower().endswith(PICTURE_SUFFIXES)
            return as_written if is_there and os.path.isfile(as_written) else ""
        ranked = sorted(((self._closeness(c, name, source, split), c) for c in candidates), reverse=True)
        if ranked[0][0] == ranked[1][0]:
            raise BoxpaintError(
                f"{source}: its picture {name!r} could be {ranked[1][1]} or {ranked[0][1]}. "
                "Give the right folder as --images, or remove one of them."
            )
        return ranked[0][1]

    def _candidates(self, name: str) -> list[str]:
        return self._named.get(self._key(name.rpartition("/")[2]), [])

    def _key(self, name: str) -> str:
        return unicodedata.normalize("NFC", _without_suffix(name) if self._by_stem else name).casefold()

    def _closeness(self, candidate: str, name: str, source: str, split: str) -> tuple[int, ...]:
        """Evidence that `candidate` is the picture meant, the strongest first."""
        folders, source_folders = candidate.split(os.sep)[:-1], source.split(os.sep)[:-1]
        homes = (os.path.dirname(source), self._pictures.root, self._pictures.root / _PICTURE_FOLDERS[0])
        return (
            max(_shared_end(candidate, name), 1),
            folders == source_folders and _shared_end(candidate, name) > name.count("/") - 1,
            bool(split) and self._splits[candidate] == split,
            len(set(folders) & set(source_folders)),
            any(folder in _PICTURE_FOLDERS for folder in folders[-2:]),
            any(candidate == os.path.normpath(os.path.join(home, name)) for home in homes),
            _shared_end(candidate, name),
        )


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0] or name


def _shared_end(path: str, name: str) -> int:
    """How many of their last parts are the same."""
    return len(os.path.commonprefix([path.split(os.sep)[::-1], name.split("/")[::-1]]))
