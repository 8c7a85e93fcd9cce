"""CSV: a row a box. The header says what the columns hold, whichever tool or person wrote it."""

import csv
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boxpaint.errors import BoxpaintError
from boxpaint.formats.columns import SPLIT_COLUMNS, UNNAMED_CLASS, Columns, best_named, columns_of, is_header
from boxpaint.formats.labels import FRACTIONS, Labels, LabelsBuilder, class_name, with_numbers_as_ids
from boxpaint.formats.names import PICTURE_SUFFIXES
from boxpaint.formats.notes import ROTATED, Notes
from boxpaint.formats.parsing import parse_number, parsing, read_lines
from boxpaint.formats.reading import read_in_splits
from boxpaint.formats.signatures import ends_of
from boxpaint.formats.splits import split_of_file
from boxpaint.formats.tables import Rows, Table, find_header, read_table
from boxpaint.formats.tree import Tree

_LARGEST_FRACTION = 1.5
_BLANKS = {"", "-", "na", "n/a", "nan", "none", "null"}
_TOTALS = {"total", "totals", "grand total", "sum", "average"}  # the first cell of a spreadsheet's last row
_RETINANET = ["filename", "xmin", "ymin", "xmax", "ymax", "class"]  # its files have no header


def _starts_table(cells: list[str]) -> bool:
    return is_header(cells) or _is_retinanet_row(cells)


def _is_table(ends: bytes) -> object:
    return find_header(ends.decode("utf-8-sig", "replace"), _starts_table)


SIGNATURES = {".csv": _is_table, ".tsv": _is_table}


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    labels = with_numbers_as_ids(read_in_splits(files, _add_file, tree, notes))
    return (
        _as_open_images(labels, tree, notes) if any(n.startswith("/m/") for n in labels.classes) else labels
    )


def has_split_column(file: Path) -> bool:
    text = ends_of(file).decode("utf-8-sig", "replace")
    return bool(find_header(text, lambda cells: is_header(cells) and best_named(cells, SPLIT_COLUMNS)))


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    table = _read(file)
    columns = columns_of(table.header, file)
    rows_of: dict[tuple[str, str], list[int]] = {}
    rows: Rows = []  # those that have a box
    has_total = bool(table.rows) and table.rows[-1][1][0].lower().rstrip(":") in _TOTALS
    for line, cells in table.rows[: len(table.rows) - has_total]:
        name, has_box = (
            cells[columns.picture],
            not _BLANKS.issuperset(cells[at].lower() for at in columns.box),
        )
        if not name and has_box:
            raise BoxpaintError(
                f"{file}, line {line}: names no picture. Fill in {table.header[columns.picture]!r}."
            )
        if name:
            own = rows_of.setdefault((name, "" if columns.split is None else cells[columns.split]), [])
            if has_box:
                own.append(len(rows))
                rows.append((line, cells))
    boxes, names = _corners(rows, columns, file, notes), _class_names(rows, columns, table, file, notes)
    if table.header is _RETINANET and (boxes[:, 2:] < boxes[:, :2]).any():
        raise BoxpaintError(
            f"{file}: has no header, and its numbers are not corners. Add a header that names them."
        )
    sizes = list(zip(*_sizes(rows, columns, boxes, file).T.tolist(), strict=True))
    corners = list(zip(*boxes.T.tolist(), strict=True))
    for (name, split), own in rows_of.items():
        # A size that differs between one picture's rows is that of the boxes.
        stated = {sizes[at] for at in own}
        builder.add_picture(name, file, stated.pop() if len(stated) == 1 else (0, 0), split_of_file(split))
        for at in own:
            builder.add_box(names[at], corners[at])


def _read(file: Path) -> Table:
    table = read_table(file, _starts_table)
    if table is None:
        raise BoxpaintError(
            f"{file}: has no header that names the columns of a box. Call them filename and class, with "
            "xmin, ymin, xmax and ymax, or with x_center, y_center, width and height."
        )
    if is_header(table.header):
        return table
    return Table(_RETINANET, 0, [(table.header_line, tuple(table.header)), *table.rows])


def _is_retinanet_row(cells: list[str]) -> bool:
    if len(cells) != len(_RETINANET) or not cells[0].strip().lower().endswith(PICTURE_SUFFIXES):
        return False
    return all(re.fullmatch(r"[\d. -]+", cell) for cell in cells[1:5]) and bool(
        re.search(r"[^\W\d]", cells[5])
    )


def _numbers(rows: Rows, columns: list[int], file: Path) -> NDArray[np.float64]:
    """[rows, columns]. Decimal commas and percent signs are read, and an empty cell is NaN."""
    texts = [cells[at] for _, cells in rows for at in columns]
    try:
        return np.fromiter(map(float, texts), float).reshape(-1, len(columns))
    except ValueError:
        pass
    # In 1,024 the comma could be either, unless another number in the table settles it.
    grouped = re.compile(r"-?[1-9]\d{0,2}[,.]\d{3}")
    marks = {mark for text in texts for mark in ",." if mark in text and not grouped.fullmatch(text)}
    numbers = []
    for at, text in enumerate(texts):
        place = f"{file}, line {rows[at // len(columns)][0]}"
        if grouped.fullmatch(text) and text[-4] not in marks and (marks or text[-4] == ","):
            raise BoxpaintError(
                f"{place}: {text} could be a fraction or thousands. Write it without grouping."
            )
        digits = "nan" if text.lower() in _BLANKS else text.replace(",", ".").replace("\u2212", "-")
        number = parse_number(digits.removesuffix("%").removesuffix("px"), place, "a value")
        numbers.append(number / 100 if text.endswith("%") else number)
    return np.array(numbers).reshape(-1, len(columns))


def _corners(rows: Rows, columns: Columns, file: Path, notes: Notes) -> NDArray[np.float64]:
    """[rows, 4] x0, y0, x1, y1."""
    if columns.angle is not None and (turned := np.nan_to_num(_numbers(rows, [columns.angle], file))).any():
        raise BoxpaintError(
            f"{file}, line {rows[turned.nonzero()[0][0]][0]}: the angle could be in degrees or radians. "
            "Give the four corners as x1, y1 to x4, y4, or remove the column to ignore it."
        )
    if len(columns.box) == 1:
        rows = [
            (line, tuple(re.split(r"[\s,;]+", cells[columns.box[0]].strip("[]() ")))) for line, cells in rows
        ]
        if odd := [line for line, cells in rows if len(cells) != 4]:
            raise BoxpaintError(
                f"{file}, line {odd[0]}: the box is not four numbers. Give a row to each box."
            )
    numbers = _numbers(rows, columns.box if len(columns.box) > 1 else [0, 1, 2, 3], file)
    if columns.form == "points":
        notes.add(ROTATED, file, len(rows))
        points = numbers.reshape(-1, 4, 2)
        return np.hstack([points.min(1), points.max(1)])
    first, second = numbers[:, :2], numbers[:, 2:]
    near = first - second / 2 if columns.form == "centre" else first
    return numbers if columns.form == "corners" else np.hstack([near, near + second])


def _sizes(rows: Rows, columns: Columns, boxes: NDArray[np.float64], file: Path) -> NDArray[np.float64]:
    """[rows, 2] the frame that each box is in, or zeros."""
    if np.nan_to_num(boxes).max(initial=0) <= _LARGEST_FRACTION:
        return np.tile(FRACTIONS, (len(rows), 1))
    sizes = _numbers(rows, columns.size, file) if columns.size else np.zeros((len(rows), 2))
    is_box_size = (np.abs(sizes - (boxes[:, 2:] - boxes[:, :2])) <= 1).all(1)
    return np.nan_to_num(sizes) * (is_box_size.mean() <= 0.5)


def _class_names(rows: Rows, columns: Columns, table: Table, file: Path, notes: Notes) -> list[str]:
    options = {at: [_plain_class(cells[at]) for _, cells in rows] for at in columns.classes}
    worded = {at: names for at, names in options.items() if not "".join(names).isdecimal()} or options
    if len(set(map(tuple, worded.values()))) > 1:
        raise BoxpaintError(
            f"{file}: the class could be the column {' or '.join(repr(table.header[at]) for at in worded)}. "
            "Rename the right one to `class_name`, or remove the other."
        )
    notes.add(f"files that name no classes, every box called {UNNAMED_CLASS!r}", file, not worded)
    names = next(iter(worded.values()), [UNNAMED_CLASS] * len(rows))
    if "" in names:
        raise BoxpaintError(f"{file}, line {rows[names.index('')][0]}: a box has no class. Give it one.")
    return names


@lru_cache(maxsize=4096)
def _plain_class(text: str) -> str:
    """Spreadsheets and pandas write the class 3 as 3.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def _as_open_images(labels: Labels, tree: Tree, notes: Notes) -> Labels:
    """Its classes are ids that another file names, and its files list far more pictures than anyone keeps."""
    present = np.array([bool(tree.pictures.pictures_named(name)) for name in labels.pictures])
    if present.any():
        notes.add_each(
            "Open Images pictures that are not here, left out", labels.pictures, np.flatnonzero(~present)
        )
        labels = labels.with_pictures(present)
    names: dict[str, str] = {}
    for file in map(Path, tree.pictures.all_files(".csv") + tree.all_files(".csv")):
        if "class" in file.name.lower():
            with parsing(file, "CSV"):
                rows = csv.reader(line for _, line in read_lines(file))
                names |= {row[0]: class_name(row[1], file) for row in rows if len(row) == 2}
    notes.add(
        "Open Images datasets without class-descriptions.csv, classes named by id", tree.path, not names
    )
    return replace(labels.with_class_names([names.get(name, name) for name in labels.classes]), class_ids={})
