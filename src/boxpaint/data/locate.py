"""Finding the picture that a label means, however its name was written."""

import os
from dataclasses import replace
from itertools import takewhile
from operator import eq
from pathlib import Path

import numpy as np

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, LabelsBuilder, concatenate
from boxpaint.formats.names import KNOWN_SUFFIXES, PICTURE_SUFFIXES, name_key, without_address
from boxpaint.formats.notes import Notes
from boxpaint.formats.signatures import by_folder
from boxpaint.formats.tree import PICTURE_FOLDERS, Tree

_BY_UPLOAD = "pictures matched without Label Studio's upload prefix"


def locate(labels: Labels, data: Tree, by_stem: bool, notes: Notes) -> Labels:
    """Labels with paths for names. With `by_stem`, a picture's suffix need not be the one in its name."""
    finder = _Finder(data, by_stem)
    paths = list(map(finder.find, labels.pictures, labels.sources, labels.splits))
    if not all(paths):
        _find_originals(paths, labels, finder, notes)
    found = np.fromiter(map(bool, paths), bool, len(paths))
    missing = np.flatnonzero(~found)
    if 2 * len(missing) > len(paths):
        name, source = labels.pictures[missing[0]], labels.sources[missing[0]]
        raise BoxpaintError(
            f"{source}: its picture{'' if source.endswith(name) else ' ' + repr(name)} is not under "
            f"{data.pictures.root}, nor are most others. Say where the pictures are with --images."
        )
    named = {name_key(labels.pictures[at]): at for at in missing}  # a list and a label file may both name it
    for at in named.values():
        name, source = labels.pictures[at], labels.sources[at]
        notes.add("missing pictures, left out", source if source.endswith(name) else f"{name} in {source}")
    return replace(labels, pictures=paths).with_pictures(found)


def _find_originals(paths: list[str], labels: Labels, finder: "_Finder", notes: Notes) -> None:
    """Fill the gaps in `paths` with pictures whose names lack only Label Studio's upload prefix."""
    taken = {path for path, count in zip(paths, labels.counts(), strict=True) if count}
    claims: dict[str, list[int]] = {}
    for at in [at for at, path in enumerate(paths) if not path]:
        path = finder.find(labels.pictures[at], labels.sources[at], labels.splits[at], uploads=True)
        if path and path not in taken:
            claims.setdefault(path, []).append(at)
    for path, entries in claims.items():
        if len({name_key(labels.pictures[at].replace("\\", "/")) for at in entries}) > 1:
            notes.add(
                "pictures whose name was uploaded twice, so that either's boxes could be meant, left out",
                path,
            )
            continue
        notes.add(_BY_UPLOAD, path)
        for at in entries:
            paths[at] = path


def with_unlabelled(labels: Labels, pictures: Tree, are_backgrounds: bool, notes: Notes) -> Labels:
    """Account for the pictures that lie among the labelled ones and that no file names."""
    # Label Studio writes a file for every picture that it has labelled, so the others were never looked at.
    are_backgrounds &= _BY_UPLOAD not in notes
    taken = set(labels.pictures)
    others = [file for file in pictures.all_files(*PICTURE_SUFFIXES) if file not in taken]
    folders = set(map(os.path.dirname, taken)) if others else set()
    others = [file for file in others if os.path.dirname(file) in folders]
    stems = {os.path.splitext(file)[0] for file in taken} if others else set()
    backgrounds = LabelsBuilder()
    for file in others:
        # `a.png` beside a labelled `a.jpg` shows the same objects, so it is no background.
        if are_backgrounds and os.path.splitext(file)[0] not in stems:
            backgrounds.add_picture(file, Path(file))
        else:
            notes.add("pictures that no label file names, left out", file)
    return concatenate([labels, backgrounds.build()]) if are_backgrounds else labels


class _Finder:
    def __init__(self, data: Tree, by_stem: bool) -> None:
        self._data, self._pictures, self._by_stem = data, data.pictures, by_stem
        self._splits = {
            file: self._pictures.split_of(folder or os.sep)
            for folder, files in by_folder(self._pictures.all_files(*PICTURE_SUFFIXES)).items()
            for file in files
        }
        self._splits_present = set(self._splits.values()) - {""}

    def find(self, name: str, source: str, split: str, uploads: bool = False) -> str:
        """The picture's path, or "" if there is none."""
        if name in self._splits:
            return name
        name = name.replace("\\", "/")
        candidates = self._candidates(name, uploads) or self._candidates(
            name := without_address(name), uploads
        )
        if self._splits_present:
            split = split or self._data.split_of(source.rpartition(os.sep)[0])
        if split in self._splits_present:  # val/1.jpg must not stand in for a lost train/1.jpg
            candidates = [c for c in candidates if self._splits[c] in ("", split) or _shared_end(c, name) > 1]
        if len(candidates) == 1:
            return candidates[0]
        if not candidates:
            as_written = os.path.normpath(os.path.join(os.path.dirname(source), name))
            may_lie_outside = self._pictures is self._data and name.lower().endswith(PICTURE_SUFFIXES)
            return as_written if may_lie_outside and os.path.isfile(as_written) else ""
        ranked = sorted(((self._evidence(c, name, source, split), c) for c in candidates), reverse=True)
        if ranked[0][0] == ranked[1][0]:
            raise BoxpaintError(
                f"{source}: its picture {name!r} could be {ranked[1][1]} or {ranked[0][1]}. "
                "Give the right folder as --images, or remove one of them."
            )
        return ranked[0][1]

    def _candidates(self, name: str, uploads: bool) -> list[str]:
        found = self._pictures.pictures_named(name, uploads)
        suffix = name[name.rfind(".") :].lower()
        if self._by_stem or suffix not in KNOWN_SUFFIXES:
            return found
        return [file for file in found if file[-len(suffix) :].lower() == suffix]

    def _evidence(self, candidate: str, name: str, source: str, split: str) -> tuple[int, ...]:
        """What speaks for `candidate` being the picture meant, the strongest first."""
        folder, beside = os.path.dirname(candidate), os.path.dirname(source)
        homes = (beside, self._pictures.root, self._pictures.root / PICTURE_FOLDERS[0])
        written_folders = {os.path.normpath(os.path.join(home, os.path.dirname(name))) for home in homes}
        return (
            _shared_end(folder, os.path.dirname(name)),
            bool(split) and self._splits[candidate] == split,
            len(set(folder.split(os.sep)) & set(beside.split(os.sep))),
            any(part in PICTURE_FOLDERS for part in folder.split(os.sep)[-2:]),
            folder in written_folders,
            Path(candidate).stem == Path(name).stem,
            Path(candidate).name == Path(name).name,
        )


def _shared_end(path: str, name: str) -> int:
    """How many of their last parts are the same."""
    return sum(takewhile(bool, map(eq, reversed(path.split(os.sep)), reversed(name.split("/")))))
