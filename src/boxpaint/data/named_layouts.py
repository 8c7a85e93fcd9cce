"""The layouts to paint, from a layout file or a dataset, each with the name that its picture will get."""

from collections.abc import Sequence
from pathlib import Path

from boxpaint.data.dataset import Dataset, read_dataset
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.formats.layout_file import is_layout_file, read_layouts
from boxpaint.layout import Layout


def read_named_layouts(
    path: Path, split: str | None = None, images: Path | None = None, benchmark: str | None = None
) -> dict[str, Layout]:
    """A dataset's layouts bear their pictures' stems, to pair the two. Others are numbered."""
    if is_layout_file(path):
        return numbered(read_layouts(path))
    dataset = read_dataset(path, images=images, benchmark=benchmark)
    records = list(dataset.splits[choose_split(dataset, split)])
    # Pictures in different folders may share a stem, and many file systems ignore case.
    unique = len({record.path.stem.casefold() for record in records}) == len(records)
    return {
        record.path.stem if unique else f"{index:05}-{record.path.stem}": record.layout
        for index, record in enumerate(records)
    }


def choose_split(dataset: Dataset, name: str | None) -> str:
    """The split named, or else "val", or else the first."""
    name = name or ("val" if "val" in dataset.splits else next(iter(dataset.splits)))
    if name not in dataset.splits:
        raise BoxpaintError(f"{dataset.path}: {unknown_name('split', name, dataset.splits)}")
    return name


def numbered(layouts: Sequence[Layout]) -> dict[str, Layout]:
    return {f"{index:05}": layout for index, layout in enumerate(layouts)}
