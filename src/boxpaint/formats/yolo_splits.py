"""The splits of a YOLO dataset: the folders and lists of pictures that `data.yaml` or darknet names."""

# A path is handled for every file, and strings are several times faster than pathlib.
# ruff: noqa: PTH110, PTH112, PTH113, PTH118

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from boxpaint.formats.labels import Labels, LabelsBuilder
from boxpaint.formats.names import PICTURE_SUFFIXES
from boxpaint.formats.notes import Notes
from boxpaint.formats.parsing import read_lines
from boxpaint.formats.splits import split_of_file
from boxpaint.formats.tree import Tree
from boxpaint.formats.yolo_names import Configs

# Only a file whose name passes this quick test is looked at as a list.
_MAY_BE_LIST = re.compile(r"train|val|test|dev|holdout|trn|tst", re.IGNORECASE).search


def listed_pictures(configs: Configs, tree: Tree) -> Labels:
    """The pictures of each split, without boxes. They meet their boxes when the pictures are found."""
    all_texts, generated = tree.all_files(".txt"), tree.generated
    places = [each for file, config in configs.items() for each in _places(file, config)]
    if not places:
        texts = (Path(file) for file in all_texts if _MAY_BE_LIST(file.rpartition(os.sep)[2]))
        places = [(split_of_file(file.stem), file) for file in texts if is_picture_list(file)]
    places = [(split, place) for split, place in places if not any(map(place.is_relative_to, generated))]
    builder = LabelsBuilder()
    # Ultralytics requires a `val`, so a dataset that has none names its training pictures twice.
    for place, split in {place: split for split, place in reversed(places)}.items():
        is_folder = place.is_dir()
        for picture in Tree(place).all_files(*PICTURE_SUFFIXES) if is_folder else _in_list(place):
            builder.add_picture(picture, place, split=split)
        if not place.is_relative_to(tree.root):
            tree.include(place if is_folder else place.parent)
            if os.path.isdir(labels := _labels_folder(str(place))):
                tree.include(Path(labels))
    return builder.build()


def follow(files: list[Path], listed: Labels, tree: Tree, notes: Notes) -> tuple[list[Path], dict[str, str]]:
    """The label files that a YAML file leads to, and the picture that each belongs to, where that is plain.

    Other label files are copies or leftovers, unless they lie in a split that the YAML file does not name.
    """
    present, claims = set(map(str, files)), Counter[str]()  # `a.jpg` and `a.png` both claim `a.txt`
    pictures, places = {}, set()
    for picture, place in dict(zip(listed.pictures, listed.sources, strict=True)).items():
        folder, _, name = picture.rpartition(os.sep)
        for home in (_labels_folder(folder), folder):
            if (own := f"{home}{os.sep}{name.rpartition('.')[0]}.txt") in present:
                pictures[own] = picture
                claims[own] += 1
                places.add(place)
                break
    splits = set(listed.splits)
    if "train" in splits and places == set(listed.sources):  # else the layout is not Ultralytics'
        followed, kept = set(map(os.path.dirname, pictures)), []
        for file in files:
            folder = str(file).rpartition(os.sep)[0]
            if folder in followed or tree.split_of(folder) not in (*splits, ""):
                kept.append(file)
            else:
                notes.add("label files outside the folders that the YAML file names, left out", file)
        files = kept
    return files, {file: picture for file, picture in pictures.items() if claims[file] == 1}


def is_picture_list(file: Path) -> bool:
    """Whether a text file is named after a split and lists pictures."""
    if not (_MAY_BE_LIST(file.name) and split_of_file(file.stem)):
        return False
    with file.open("rb") as opened:
        first_line = opened.read(4096).replace(b"\0", b"").strip().splitlines()[:1]
    return b"".join(first_line).decode("latin-1").strip().lower().endswith(PICTURE_SUFFIXES)


def _labels_folder(images_folder: str) -> str:
    return "labels".join(images_folder.rsplit("images", 1))


def _in_list(file: Path) -> Iterator[str]:
    home = str(file.parent)
    for _, name in read_lines(file):
        beside = os.path.normpath(os.path.join(home, name))
        yield beside if beside.startswith(home + os.sep) and os.path.isfile(beside) else name


def _places(file: Path, config: dict[str, Any]) -> Iterator[tuple[str, Path]]:
    """The folders and picture lists of each split."""
    base = config["path"] if isinstance(config.get("path"), str) else ""
    for key in ("train", "val", "valid", "validation", "test"):
        entries = config.get(key)
        for entry in entries if isinstance(entries, list) else [entries]:
            if isinstance(entry, str) and entry not in ("", "null", "~"):
                place = _resolve(file.parent, base, entry)
                if place is not None:
                    yield split_of_file(key), place


def _resolve(home: Path, base: str, entry: str) -> Path | None:
    """A path as written or, when it is stale, the longest end of it that exists beside the file."""
    path = PureWindowsPath(entry)
    parts = path.parts[bool(path.anchor) :]
    ends = [home.joinpath(*parts[start:]) for start in range(len(parts)) if parts[start] != ".."]
    written = home / base.replace("\\", "/") / entry.replace("\\", "/")
    # What lies beside the file comes first: a copy of a dataset must not read the original.
    inside = "\0" not in str(written) and written.resolve().is_relative_to(home.resolve())
    tried = [written, *ends] if inside else [*ends, written]
    return next((Path(os.path.normpath(place)) for place in tried if os.path.exists(place)), None)
