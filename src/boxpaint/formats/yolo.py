"""YOLO: a text file a picture, with class names and splits in `data.yaml` or in darknet's lists."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import FRACTIONS, Labels, LabelsBuilder, centred_box, class_name, enclosing_box
from boxpaint.formats.notes import ENCLOSED, Notes
from boxpaint.formats.parsing import parse_number, read_lines, read_yaml
from boxpaint.formats.records import Record
from boxpaint.formats.splits import split_of_file
from boxpaint.formats.tree import PICTURE_SUFFIXES, Tree, holds, in_folders_holding
from boxpaint.layout import Box
from boxpaint.runtime.files import write_whole, written_aside

MAX_CLASS_ID = 100_000
_LARGEST_FRACTION = 1.5  # beyond this a number is in pixels, not a slight overshoot

_ROW = re.compile(rb'(?m)(?:^|\r)[^\w\n]{0,8}\d[\d.e+]*(?:["\t ,;]+-?[\d.][\d.eE+-]*){4}')
_NAMES_KEY = re.compile(rb"""(?m)(?:^|[\r{,])[^\w\n]{0,8}names["' ]*:""")
_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")


def find(tree: Tree) -> list[Path]:
    """The files that describe the dataset, then its label files."""
    described = [file for file in tree.files(".yaml", ".yml") if holds(file, _NAMES_KEY)]
    if tree.is_one_file:
        described += tree.files(".data", ".names")
        return described + _label_files(tree) if described else []
    labels = _label_files(tree)
    # A YAML file alone counts only when nothing else is here: it then points to data elsewhere.
    return described + labels if labels or not tree.all_files(".json", ".xml") else []


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    builder = LabelsBuilder()
    described = [file for file in files if file.suffix.lower() in (".yaml", ".yml")]
    if not described and tree.root.name == "labels":
        described = list(tree.root.parent.glob("data.yaml"))
    configs = {file: _read_config(file) for file in described}
    places = [each for file, config in configs.items() for each in _places(file, config)]
    # Ultralytics requires a `val`, so a dataset that has none names its training pictures twice.
    for place, split in {place: split for split, place in reversed(places or _darknet_lists(tree))}.items():
        _add_listed(builder, place, split, tree)

    names = _class_names(configs, tree)
    if names is None:
        notes.add(
            "datasets without class names (data.yaml, *.names, classes.txt), named by number", tree.path
        )
    is_pose = any("kpt_shape" in config for config in configs.values())
    used: dict[str, int] = {}
    if not (label_files := _label_files(tree)):
        raise BoxpaintError(f"{files[0]}: leads to no label files. Put `labels` and `images` beside it.")
    for file in label_files:
        builder.add_picture(file.name, file, FRACTIONS)
        for line, row in read_lines(file):
            if not row.startswith("#"):
                number, box = _parse_row(row, f"{file}, line {line}", is_pose, notes)
                if names is not None and number not in names:
                    raise BoxpaintError(
                        f"{file}, line {line}: class {number} has no name; there are {len(names)} names, "
                        f"numbered from {min(names, default=0)}. Correct the row or add the name."
                    )
                name = str(number) if names is None else names[number]
                used.setdefault(name, number)
                builder.add_box(name, box)
    return builder.build({name: number for number, name in (names or {}).items()} | used)


def write(folder: Path, records: Iterable[Record], class_ids: Mapping[str, int], split: str) -> None:
    for record in records:
        rows = []
        for each in record.layout.objects:
            x0, y0, x1, y1 = each.box
            numbers = (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0
            rows.append(f"{class_ids[each.label]} {' '.join(f'{number:.8f}' for number in numbers)}\n")
        with written_aside(folder / "labels" / f"{record.path.stem}.txt", sync=False) as aside:
            aside.write_bytes("".join(rows).encode())
    if split == "train":
        has_validation = (folder / "val" / "labels").is_dir()
        validation = "val: val/images" if has_validation else "# val: add the folder of your real pictures"
        names = yaml.safe_dump({"nc": len(class_ids), "names": list(class_ids)}, sort_keys=False)
        write_whole(folder / "data.yaml", f"train: images\n{validation}\n{names}".encode())


def class_numbers(
    classes: Sequence[str], class_ids: Mapping[str, int], yolo_names: Sequence[str]
) -> dict[str, int]:
    """Each name's number, from 0 without gaps, as a YOLO export of the source would have it."""
    if not yolo_names:
        # Ids from 0 are YOLO's own, where a gap is a class without boxes. Others only give the order.
        named = {number: name for name, number in class_ids.items()}
        is_yolo = min(named, default=1) == 0 and max(named) <= MAX_CLASS_ID
        numbers = range(max(named) + 1) if is_yolo else sorted(named)
        yolo_names = [named.get(number, f"unused-{number}") for number in numbers]
    return {name: number for number, name in enumerate(dict.fromkeys([*yolo_names, *classes]))}


def _label_files(tree: Tree) -> list[Path]:
    texts = [
        file
        for file in map(Path, tree.all_files(".txt"))
        if file.name.lower() not in _NAME_LISTS and not file.name.upper().startswith(("README", "LICENSE"))
    ]
    in_labels = {file for file in texts if "labels" in file.parts[-3:-1] and file.parent != tree.root}
    found = in_labels.union(in_folders_holding([file for file in texts if file not in in_labels], _ROW))
    return [file for file in texts if file in found and not _is_picture_list(file)]


def _is_picture_list(file: Path) -> bool:
    if not split_of_file(file.stem):
        return False
    lines = read_lines(file)
    return bool(lines) and lines[0][1].lower().endswith(PICTURE_SUFFIXES)


def _parse_row(row: str, place: str, is_pose: bool, notes: Notes) -> tuple[int, Box]:
    fields = [field.strip('"') for field in re.split(r"[\s,;]+", row.strip(",; \t"))]
    if "." not in row and re.search(r"\d,\d", row) and re.search(r"[^,][\s;]", row):
        raise BoxpaintError(f"{place}: the numbers have decimal commas. Write 0.5, not 0,5.")
    number, *values = (parse_number(field, place, "a value") for field in fields)
    if not number.is_integer() or number < 0:
        raise BoxpaintError(f"{place}: the class is {fields[0]}. A row starts with a whole number from 0.")
    if len(values) < 4:
        raise BoxpaintError(
            f"{place}: has {len(fields)} values. A row is: class, centre x and y, width, height."
        )
    # After a box may come a confidence, or keypoints as x, y and a visibility of 0, 1 or 2.
    has_keypoints = (
        len(values) % 3 == 1 and set(values[6::3]) <= {0, 1, 2} and (len(values) % 2 or 2 in values)
    )
    is_box = len(values) <= 5 or has_keypoints or is_pose
    if is_box:
        notes.add("rows with a confidence or keypoints after the box, box kept", place, len(values) > 4)
        values = values[:4]
    elif len(values) % 2:
        raise BoxpaintError(f"{place}: a polygon has {len(values)} values. Each point needs an x and a y.")
    if max(values) > _LARGEST_FRACTION:
        raise BoxpaintError(
            f"{place}: {max(values):g} looks like pixels. Divide by the picture's width and height, "
            "to fractions from 0 to 1."
        )
    if is_box:
        return int(number), centred_box(*values)
    notes.add(ENCLOSED, place)
    return int(number), enclosing_box(values[0::2], values[1::2])


def _read_config(file: Path) -> dict[str, Any]:
    config = read_yaml(file)
    if not isinstance(config, dict) or not isinstance(config.get("names"), list | dict):
        raise BoxpaintError(f"{file}: `names` must be a list of class names, or a map from number to name.")
    return config


def _class_names(configs: Mapping[Path, dict[str, Any]], tree: Tree) -> dict[int, str] | None:
    """Names by number. Every file that gives them must give the same."""
    given: dict[Path, dict[int, str]] = {}
    for file, config in configs.items():
        names = config["names"]
        pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
        if not all(str(key).isdecimal() and isinstance(name, str) for key, name in pairs):
            raise BoxpaintError(f"{file}: each entry of `names` must be a name, or `number: name`.")
        given[file] = {int(key): class_name(name, file) for key, name in pairs}
    for file in [] if configs else _name_lists(tree):
        lines = read_lines(file)
        if lines and lines[-1][0] != len(lines):
            raise BoxpaintError(f"{file}: a blank line makes the class numbers uncertain. Remove or name it.")
        if lines:
            given[file] = {line - 1: class_name(name, file) for line, name in lines}
    for (first, names), (second, others) in pairwise(given.items()):
        if names != others:
            raise BoxpaintError(
                f"{first} and {second} name the classes differently. Give one of them as DATA."
            )
    return next(iter(given.values()), None)


def _name_lists(tree: Tree) -> list[Path]:
    if tree.is_one_file and tree.path.suffix == ".names":
        return [tree.path]
    files = map(Path, tree.all_files(".names", ".labels", ".txt"))
    found = [file for file in files if file.suffix == ".names" or file.name.lower() in _NAME_LISTS]
    if found or tree.root.name != "labels":
        return found
    return [*tree.root.parent.glob("classes.txt"), *tree.root.parent.glob("*.names")]


def _places(file: Path, config: dict[str, Any]) -> Iterator[tuple[str, Path]]:
    """The folders and picture lists of each split."""
    base = config["path"] if isinstance(config.get("path"), str) else ""
    for key, split in (("train", "train"), ("val", "val"), ("valid", "val"), ("test", "test")):
        entries = config.get(key)
        for entry in entries if isinstance(entries, list) else [entries]:
            if isinstance(entry, str) and entry not in ("", "null", "~"):
                place = _resolve(file.parent, base, entry)
                if place is not None:
                    yield split, place


def _resolve(home: Path, base: str, entry: str) -> Path | None:
    """A path as written or, when it is stale, the longest end of it that exists beside the file."""
    parts = PureWindowsPath(entry).parts
    ends = [home.joinpath(*parts[start:]) for start in range(len(parts)) if parts[start] not in ("..", "\\")]
    written = home / base.replace("\\", "/") / entry.replace("\\", "/")
    # What lies beside the file comes first: a copy of a dataset must not read the original.
    inside = written.resolve().is_relative_to(home.resolve())
    tried = [written, *ends] if inside else [*ends, written]
    return next((Path(os.path.normpath(place)) for place in tried if place.exists()), None)


def _darknet_lists(tree: Tree) -> list[tuple[str, Path]]:
    lists = filter(_is_picture_list, map(Path, tree.all_files(".txt")))
    return [(split_of_file(file.stem), file) for file in lists]


def _add_listed(builder: LabelsBuilder, place: Path, split: str, tree: Tree) -> None:
    """Name the pictures of a split. They meet their boxes when the pictures are found."""
    is_folder = place.is_dir()
    if is_folder:
        pictures = Tree(place).all_files(*PICTURE_SUFFIXES)
    else:
        pictures = [name for _, name in read_lines(place)]
    for picture in pictures:
        builder.add_picture(picture, place, split=split)
    if not place.is_relative_to(tree.root):
        tree.include(place if is_folder else place.parent)
        labels = Path("labels".join(str(place).rsplit("images", 1)))
        if labels.is_dir():
            tree.include(labels)
