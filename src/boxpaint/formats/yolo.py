"""YOLO: a text file a picture, with a row an object: its class's number, then a box or a polygon."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import FRACTIONS, Labels, LabelsBuilder, concatenate, merged_ids
from boxpaint.formats.notes import ENCLOSED, Notes
from boxpaint.formats.parsing import parse_number, read_lines
from boxpaint.formats.reading import read_each, without_strays
from boxpaint.formats.records import Record
from boxpaint.formats.shapes import centred_box, enclosing_box
from boxpaint.formats.signatures import by_folder, ends_of, signature
from boxpaint.formats.splits import split_folder
from boxpaint.formats.tree import Tree
from boxpaint.formats.yolo_names import NAME_LISTS, names_by_folder, read_config
from boxpaint.formats.yolo_splits import follow, is_picture_list, listed_pictures
from boxpaint.layout import MAX_OVERSHOOT, Box
from boxpaint.runtime.files import write_whole, written_aside

MAX_CLASS_ID = 100_000
_LARGEST_FRACTION = 1.5  # beyond this a number is in pixels, not a slight overshoot
_ROW_IS = "A row is: class number, centre x and y, width, height"

_has_row = signature(rb'(?m)(?:^|\r)[^\w\n]{0,8}\d[\d.e+]*(?:["\t ,;]+-?[\d.][\d.eE+-]*){4}')
_has_names = signature(rb"""(?m)(?:^|[\r{,])[^\w\n]{0,8}names["' ]*:""")
SIGNATURES = {
    ".txt": _has_row,
    ".yaml": _has_names,
    ".yml": _has_names,
    ".data": signature(rb"names\s*="),
    ".names": bool,
}


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    described = [file for file in files if file.suffix.lower() in (".yaml", ".yml")]
    if not described and tree.root.name == "labels":
        described = list(tree.root.parent.glob("data.yaml"))
    configs = {file: read_config(file) for file in described}
    listed = listed_pictures(configs, tree)
    if not (label_files := _label_files(tree)):
        raise BoxpaintError(f"{files[0]}: leads to no label files. Put `labels` and `images` beside it.")
    label_files, pictures = follow(label_files, listed, tree, notes) if configs else (label_files, {})
    add_file = _add_pose_file if any("kpt_shape" in each for each in configs.values()) else _add_file
    labels = read_each(without_strays(label_files, add_file, tree, notes), add_file, notes)
    labels = replace(labels, pictures=list(map(pictures.get, labels.sources, labels.pictures)))
    return concatenate([listed, _with_names(labels, names_by_folder(labels, configs, tree), tree, notes)])


def write(folder: Path, splits: Mapping[str, Iterable[Record]], class_ids: Mapping[str, int]) -> None:
    for split, records in splits.items():
        _write_split(split_folder(folder, split), records, class_ids)
    lines = [f"{split}: {split_folder(Path(), split).joinpath('images').as_posix()}\n" for split in splits]
    if "val" not in splits:
        lines.append("# val: add the folder of your real pictures\n")
    names = yaml.safe_dump({"nc": len(class_ids), "names": list(class_ids)}, sort_keys=False)
    write_whole(folder / "data.yaml", "".join([*lines, names]).encode())


def _write_split(folder: Path, records: Iterable[Record], class_ids: Mapping[str, int]) -> None:
    for record in records:
        rows = []
        for each in record.layout.objects:
            x0, y0, x1, y1 = each.box
            numbers = (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0
            rows.append(f"{class_ids[each.label]} {' '.join(f'{number:.8f}' for number in numbers)}\n")
        with written_aside(folder / "labels" / f"{record.path.stem}.txt", sync=False) as aside:
            aside.write_bytes("".join(rows).encode())


def names_in_order(class_ids: Mapping[str, int], keep_numbers: bool) -> list[str]:
    """The list in which a name's place is its YOLO number: the id itself, or else the id's rank."""
    named = {number: name for name, number in class_ids.items()}
    keep_numbers &= all(0 <= number <= MAX_CLASS_ID for number in named)
    numbers = range(max(named, default=-1) + 1) if keep_numbers else sorted(named)
    return [named.get(number, f"unused-{number}") for number in numbers]


def class_numbers(
    classes: Sequence[str], class_ids: Mapping[str, int], yolo_names: Sequence[str]
) -> dict[str, int]:
    """Each name's number, from 0 without gaps, as a YOLO export of the source would have it."""
    # Ids from 0 are YOLO's own, where a gap is a class without boxes. Other ids only give the order.
    names = yolo_names or names_in_order(class_ids, keep_numbers=0 in class_ids.values())
    return {name: number for number, name in enumerate(dict.fromkeys([*names, *classes]))}


def _label_files(tree: Tree) -> list[Path]:
    """The text files of every folder that has YOLO rows, or lies in `labels`, but for the lists."""
    found: list[Path] = []
    for folder, files in by_folder(tree.all_files(".txt")).items():
        in_labels = "labels" in Path(folder).parts[-2:] and folder != str(tree.root)
        if in_labels or any(_has_row(ends_of(file)) for file in files):
            found += (file for file in map(Path, files) if not _is_list(file))
    return sorted(found, key=str)


def _is_list(file: Path) -> bool:
    return not _has_row(ends_of(file)) if file.name.lower() in NAME_LISTS else is_picture_list(file)


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes, is_pose: bool = False) -> None:
    builder.add_picture(file.name, file, FRACTIONS)
    for line, row in read_lines(file):
        try:  # nearly every row is five plain numbers
            number, *box = row.split()
            x, y, width, height = map(float, box)
            if number.isdecimal() and max(x, y, width, height) <= _LARGEST_FRACTION:
                builder.add_box(str(int(number)), centred_box(x, y, width, height))
                continue
        except ValueError:
            pass
        if row := row.partition("#")[0].strip(",; \t"):
            builder.add_box(*_parse_row(row, f"{file}, line {line}", is_pose, notes))


def _add_pose_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    _add_file(builder, file, notes, is_pose=True)


def _parse_row(row: str, place: str, is_pose: bool, notes: Notes) -> tuple[str, Box]:
    fields = [field.strip('"') for field in re.split(r"[\s,;]+", row)]
    if "." not in row and re.search(r"\d,\d", row) and re.search(r"[^,][\s;]", row):
        raise BoxpaintError(f"{place}: the numbers have decimal commas. Write 0.5, not 0,5.")
    # Words after the numbers, such as the class's name, say nothing about the box.
    length = next((at for at in range(5, len(fields)) if re.match(r"(?!nan$|inf$)[^\W\d]", fields[at])), None)
    number, *values = (parse_number(field, place, "a value") for field in fields[:length])
    if not number.is_integer() or number < 0:
        raise BoxpaintError(
            f"{place}: the class is {fields[0]}. {_ROW_IS}, and classes are whole numbers from 0."
        )
    if len(values) < 4:
        raise BoxpaintError(f"{place}: has {len(fields)} values. {_ROW_IS}.")

    is_box = is_pose or _starts_with_box(values, fields[len(values)])
    if not is_box and len(values) == 7:
        raise BoxpaintError(f"{place}: a polygon has {len(values)} values. Each point needs an x and a y.")
    used = values[:4] if is_box else values[: len(values) // 2 * 2]
    if max(used) > _LARGEST_FRACTION:
        raise BoxpaintError(
            f"{place}: {max(used):g} looks like pixels. {_ROW_IS}, in fractions of the picture. Convert the "
            "rows, or give as DATA a CSV file with the columns filename, class, xmin, ymin, xmax and ymax."
        )
    if len(values) == 5 and not 0 <= values[4] <= 1:
        raise BoxpaintError(
            f"{place}: the sixth value, {values[4]:g}, is no confidence from 0 to 1. If it is an angle, "
            "write the class and the four corners' x and y instead. If it is an id or a score, remove it."
        )
    has_more = len(used) < len(fields) - 1
    notes.add("rows with a confidence, keypoints or more after the shape, shape kept", place, has_more)
    notes.add(ENCLOSED, place, not is_box)
    return str(int(number)), centred_box(*used) if is_box else enclosing_box(used[0::2], used[1::2])


def _starts_with_box(values: list[float], last_field: str) -> bool:
    """A box may be followed by a confidence, by that and a track's id, or by keypoints."""
    if len(values) == 6:  # or it is a triangle, whose last y is hardly ever written as a whole number
        box = centred_box(*values[:4])
        is_inside = min(box) >= -MAX_OVERSHOOT and max(box) <= 1 + MAX_OVERSHOOT
        return last_field.isdecimal() and 0 <= values[4] <= 1 and (is_inside or values[5] > 1)
    # A keypoint is x, y and a visibility of 0, 1 or 2.
    is_triples = len(values) % 3 == 1 and set(values[6::3]) <= {0, 1, 2}
    return len(values) <= 5 or (is_triples and (len(values) % 2 == 1 or 2 in values))


def _with_names(labels: Labels, names: dict[str, dict[int, str]], tree: Tree, notes: Notes) -> Labels:
    """Classes by name, where they were by number. `names` has those of each label file's folder."""
    numbers = list(map(int, labels.classes))
    if not names:
        notes.add(
            "datasets without class names (data.yaml, *.names, classes.txt), named by number", tree.path
        )
        return replace(labels, class_ids=dict(zip(labels.classes, numbers, strict=True)))
    # Every pair of a list of names and a number is a class of its own, until equal names are merged.
    lists = list({id(each): each for each in names.values()}.values())
    place = {id(each): at for at, each in enumerate(lists)}
    list_of = {
        file: place[id(names[folder])] for folder, own in by_folder(labels.sources).items() for file in own
    }
    owners = np.array([list_of[source] for source in labels.sources], np.intp)[labels.owners]
    pairs, first_boxes, classes = np.unique(
        owners * len(numbers) + labels.labels, return_index=True, return_inverse=True
    )
    used: list[dict[str, int]] = [{} for _ in lists]
    class_names = []
    for pair, box in zip(pairs.tolist(), first_boxes, strict=True):
        at, number = pair // len(numbers), numbers[pair % len(numbers)]
        if number not in lists[at]:
            file = labels.sources[labels.owners[box]]
            rows = [line for line, row in read_lines(Path(file)) if row.partition("#")[0].strip(",; \t")]
            line = rows[box - labels.owners.searchsorted(labels.owners[box])]
            raise BoxpaintError(
                f"{file}, line {line}: class {number} has no name; there are {len(lists[at])} names, "
                f"numbered from {min(lists[at], default=0)}. Correct the row or add the name."
            )
        class_names.append(lists[at][number])
        used[at].setdefault(lists[at][number], number)
    ids = [{name: n for n, name in each.items()} | own for each, own in zip(lists, used, strict=True)]
    return replace(labels, labels=classes, class_ids=merged_ids(ids)).with_class_names(class_names)
