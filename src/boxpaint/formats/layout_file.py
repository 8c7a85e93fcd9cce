"""The layout file: one layout, or a list of them, as JSON."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from boxpaint.errors import BoxpaintError, explain
from boxpaint.formats.labels import class_name
from boxpaint.formats.parsing import parsing, read_bytes
from boxpaint.formats.readers import label_files
from boxpaint.formats.tree import Tree
from boxpaint.layout import Layout
from boxpaint.runtime.files import StrPath, written_aside

_EXAMPLE = '{"objects": [{"label": "cat", "box": [0.3, 0.3, 0.6, 0.7]}]}'
_LAYOUTS = TypeAdapter[list[Layout]](Annotated[list[Layout], Field(fail_fast=True)])


def is_layout_file(path: StrPath) -> bool:
    """Whether `path` is a file that no dataset's reader claims."""
    tree = Tree(Path(path).expanduser())
    return tree.is_one_file and not tree.files(".zip", ".csv", ".tsv") and not label_files(tree)


def read_layouts(path: StrPath) -> list[Layout]:
    """Read a layout file.

    Args:
        path: JSON with one layout, or a list of them.

    Returns:
        The layouts, in order.
    """
    return parse_layouts(read_bytes(Path(path).expanduser()), Path(path))


def parse_layouts(content: bytes, file: Path) -> list[Layout]:
    """`file` is only what messages call the content."""
    with parsing(file, "JSON"):
        document = json.loads(content, object_pairs_hook=lambda pairs: _fields(pairs, file))
    if not document or not isinstance(document, list | dict):
        raise BoxpaintError(f"{file}: holds no layout. A layout is {_EXAMPLE}.")
    try:
        if isinstance(document, list):
            return _LAYOUTS.validate_python(document)
        return [Layout.model_validate(document)]
    except ValidationError as error:
        raise BoxpaintError(f"{file}: {explain(error)}. A layout is {_EXAMPLE}.") from error


def write_layouts(path: StrPath, layouts: Iterable[Layout]) -> None:
    """Write a layout file, a line a layout.

    Args:
        path: The file, which is replaced once the new one is whole.
        layouts: They are gone through once.
    """
    with written_aside(Path(path)) as aside, aside.open("wb") as out:
        out.write(b"[\n")
        for at, layout in enumerate(layouts):
            out.write(b",\n" * (at > 0) + layout.model_dump_json(exclude_none=True).encode())
        out.write(b"\n]\n")


def _fields(pairs: list[tuple[str, Any]], file: Path) -> dict[str, Any]:
    fields = dict(pairs)
    if isinstance(fields.get("label"), str):  # spelt as a dataset's reader would spell it
        fields["label"] = class_name(fields["label"], file)
    if len(fields) < len(pairs):  # all but the last value would be lost in silence
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common()[0][0]!r} is given twice")
    return fields
