"""The layouts to paint, from a layout file or a dataset, each with the name that its picture will get."""

from collections.abc import Sequence
from pathlib import Path

from boxpaint.data.classes import Names, Renames
from boxpaint.data.dataset import Dataset, read_dataset
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.formats.layout_file import is_layout_file, read_layouts
from boxpaint.formats.names import portable_stem
from boxpaint.formats.records import Record
from boxpaint.layout import Layout


def read_named_layouts(
    path: Path,
    split: str | None = None,
    images: Path | None = None,
    benchmark: str | None = None,
    *,
    keep: Names | None = None,
    drop: Names | None = None,
    rename: Renames | None = None,
) -> tuple[dict[str, Layout], dict[str, tuple[int, int]]]:
    """Layouts, and their pictures' sizes. A dataset's bear their pictures' stems, and others are numbered."""
    path = path.expanduser()
    if is_layout_file(path):
        return numbered(read_layouts(path)), {}
    dataset = read_dataset(path, images=images, benchmark=benchmark, keep=keep, drop=drop, rename=rename)
    records = named_records(dataset, split).items()
    return {name: each.layout for name, each in records}, {name: each.size for name, each in records}


def named_records(dataset: Dataset, split: str | None) -> dict[str, Record]:
    records = list(dataset.splits[choose_split(dataset, split)])
    return dict(zip(picture_names(records), records, strict=True))


def picture_names(records: Sequence[Record]) -> list[str]:
    """The pictures' stems, each after its position if any two could be the same file's name."""
    stems = [portable_stem(record.path.stem) for record in records]
    if len({stem.casefold() for stem in stems}) == len(stems):  # many file systems ignore case
        return stems
    return [f"{position:05}-{stem}" for position, stem in enumerate(stems)]


def choose_split(dataset: Dataset, name: str | None) -> str:
    """The split named, or else "val", or else the first."""
    if name == dataset.stated_split and name not in dataset.splits:
        name = "train"
    name = name or ("val" if "val" in dataset.splits else next(iter(dataset.splits)))
    if name not in dataset.splits:
        raise BoxpaintError(f"{dataset.path}: {unknown_name('split', name, dataset.splits)}")
    return name


def numbered(layouts: Sequence[Layout]) -> dict[str, Layout]:
    return {f"{index:05}": layout for index, layout in enumerate(layouts)}
