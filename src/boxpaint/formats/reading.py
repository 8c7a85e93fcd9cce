"""What most readers share: going through the label files, past stray ones and by way of the index cache."""

import json
from collections.abc import Callable
from dataclasses import astuple, fields, replace
from pathlib import Path

import numpy as np

from boxpaint.errors import BoxpaintError
from boxpaint.formats.index_cache import Arrays, cached
from boxpaint.formats.labels import Labels, LabelsBuilder
from boxpaint.formats.notes import Notes
from boxpaint.formats.tree import Tree
from boxpaint.runtime.terminal import progress

AddFile = Callable[[LabelsBuilder, Path, Notes], None]  # adds the pictures and boxes that one file holds

_FILES_A_TICK = 500


def read_each(files: list[Path], add_file: AddFile, notes: Notes) -> Labels:
    """The labels of all the files, in order. `add_file` must read nothing but the file that it is given."""

    def parse() -> Arrays:
        builder, own_notes = LabelsBuilder(), Notes()
        with progress("Reading labels", len(files)) as bar:
            for at, file in enumerate(files):
                add_file(builder, file, own_notes)
                if at % _FILES_A_TICK == 0:
                    bar.update(at)
        labels = builder.build()
        columns = {field.name: getattr(labels, field.name) for field in fields(labels)}
        arrays = {name: columns.pop(name) for name in list(columns) if isinstance(columns[name], np.ndarray)}
        text = json.dumps([columns, [astuple(note) for note in own_notes.values()]])
        return arrays | {"text": np.frombuffer(text.encode(), np.uint8)}

    arrays = cached(f"{add_file.__module__}.{add_file.__name__}", list(map(str, files)), parse)
    columns, noted = json.loads(arrays.pop("text").tobytes())
    for reason, count, example in noted:
        notes.add(reason, example, count)
    return Labels(**columns, **arrays)  # type: ignore[arg-type]


def without_strays(files: list[Path], add_file: AddFile, tree: Tree, notes: Notes) -> list[Path]:
    """In a format with a file a picture, leave out the notes, logs and settings that lie among the labels.

    A file that is named after a picture is always a label file. Any other is one only if it reads as one.
    """
    kept, first_error = [], None
    for file in files:
        if not tree.pictures.pictures_named(file.name):
            try:
                add_file(trial := LabelsBuilder(), file, Notes())
                has_boxes = len(trial.build().boxes) > 0
            except BoxpaintError as error:
                has_boxes, first_error = False, first_error or error
            if not has_boxes:
                notes.add("files with no boxes and no picture of their name, passed over", file)
                continue
        kept.append(file)
    if first_error and not kept:
        raise first_error
    return kept or files


def read_in_splits(files: list[Path], add_file: AddFile, tree: Tree, notes: Notes) -> Labels:
    """As `read_each`, for files that hold many pictures and may be named after a split."""
    # A split whose file was cut to nothing must be an error, not a smaller dataset.
    for file in map(Path, tree.files(*{file.suffix.lower() for file in files})):
        if (
            not file.stat().st_size
            and tree.split_of_file(file)
            and not tree.pictures.pictures_named(file.name)
        ):
            raise BoxpaintError(f"{file}: is empty. Export it again, or remove it.")
    labels = read_each(files, add_file, notes)
    # labelImg writes such a file for each picture, and `test_tube.json` then names no split.
    named = {str(f): "" if tree.pictures.pictures_named(f.name) else tree.split_of_file(f) for f in files}
    return replace(
        labels, splits=[own or named[s] for own, s in zip(labels.splits, labels.sources, strict=True)]
    )
