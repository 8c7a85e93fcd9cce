"""Copying real pictures into a synthetic dataset, in a form that any detector's loader reads alike."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from PIL import Image

from boxpaint.data.images import open_rgb, read_header, reading
from boxpaint.data.named_layouts import picture_names
from boxpaint.data.split import Split
from boxpaint.formats.records import Record
from boxpaint.formats.writers import Writer
from boxpaint.inference.picture_folder import save_picture
from boxpaint.runtime.files import written_aside
from boxpaint.runtime.terminal import progress


def copy_real(splits: Mapping[str, Split], folder: Path, writer: Writer) -> dict[str, list[Record]]:
    """The copies by split, under names that no two of them, and no synthetic picture, share."""
    real = [(name, record) for name, split in splits.items() for record in split]
    copies: dict[str, list[Record]] = {name: [] for name in splits}
    with progress("Copying real pictures", len(real)) as bar:
        for (split, record), name in zip(real, picture_names([each for _, each in real]), strict=True):
            is_plain = _is_plain(record)
            path = (
                folder
                / writer.pictures_of(split)
                / f"real-{name}{record.path.suffix if is_plain else '.png'}"
            )
            if is_plain:
                with written_aside(path, sync=False) as aside:
                    shutil.copyfile(record.path, aside)
            else:
                save_picture(open_rgb(record.path, record.levels), path)
            copies[split].append(Record(path, record.layout, record.size))
            bar.advance()
    return copies


def _is_plain(record: Record) -> bool:
    """Loaders differ over EXIF turns, transparency, deep values and rare formats."""
    header = read_header(str(record.path))
    if (
        header.orientation != 1
        or header.traits
        or record.path.suffix.lower() not in (".jpg", ".jpeg", ".png")
    ):
        return False
    with reading(record.path), Image.open(record.path) as picture:
        return not picture.has_transparency_data and picture.mode != "CMYK"
