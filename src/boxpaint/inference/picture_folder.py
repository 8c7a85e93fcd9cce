"""Painting many layouts into a folder that is itself a labelled dataset."""

import hashlib
import math
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import numpy as np
from PIL import Image

from boxpaint.drawing import as_tile, contact_sheet, draw_layout, draw_masks, save_sheet
from boxpaint.errors import BoxpaintError
from boxpaint.formats.generated import mark_generated
from boxpaint.formats.layout_file import write_layouts
from boxpaint.formats.records import Record
from boxpaint.formats.writers import writer_named
from boxpaint.inference.latents import Latents
from boxpaint.inference.model import Picture
from boxpaint.inference.painters import Painter
from boxpaint.inference.variation import Sampling
from boxpaint.layout import Layout
from boxpaint.runtime.files import locked, require_unused_folder, write_whole, written_aside
from boxpaint.runtime.terminal import progress

SHEET_NAME = "sheet.png"
_SHEET_LAYOUTS, _SHEET_SAMPLES = 24, 7
MOST_PICTURES = 10_000_000  # in one folder
_MOST_WAITING, _MOST_WAITING_PIXELS = 32, 2**25  # of pictures painted but not yet written
_UNFINISHED = ".unfinished"  # holds a digest of the names of the files that are being written


def paint_folder(
    painter: Painter,
    layouts: Mapping[str, Layout],
    folder: Path,
    sampling: Sampling,
    label_format: str = "coco",
) -> None:
    """Write pictures of each named layout, their labels, their seeds and a contact sheet."""
    model, masks = painter.model, painter.masks
    writer, samples = writer_named(label_format), sampling.samples
    if (total := samples * len(layouts)) > MOST_PICTURES:
        raise BoxpaintError(
            f"that makes {total:,} pictures, and one folder takes {MOST_PICTURES:,}. "
            "Lower --samples, and paint more into other folders with other seeds."
        )
    # Nothing reads these pictures: the call refuses a mistake before any writing.
    painter.paint(list(layouts.values()), layouts, Latents(taint=sampling.taint))

    def records() -> Iterator[Record]:
        for name, layout in layouts.items():
            for sample in range(samples):
                stem = f"{name}_{sample}" if samples > 1 else name
                yield Record(folder / writer.image_folder / f"{stem}.png", layout, painter.size(name))

    names = (name for name in layouts for _ in range(samples))
    pictures = chain.from_iterable(
        painter.paint(seeded, islice(names, len(seeded)), latents)
        for seeded, latents in sampling.batches(layouts.values())
    )
    groups: list[list[Image.Image]] = []
    waiting: deque[Future[None]] = deque()
    with _writing(folder, repr((list(layouts), samples, label_format, masks, sampling.interpolate))):
        with ThreadPoolExecutor() as pool, progress("Painting", total) as bar:
            for index, (record, picture) in enumerate(zip(records(), pictures, strict=True)):
                waiting.append(pool.submit(_save, picture, record.path, folder / "masks"))
                if len(waiting) > min(_MOST_WAITING, _MOST_WAITING_PIXELS // math.prod(record.size)):
                    waiting.popleft().result()
                position, sample = divmod(index, samples)
                if position < _SHEET_LAYOUTS and sample < _SHEET_SAMPLES:
                    if sample == 0:
                        groups.append([draw_layout(picture.layout, model.classes, picture.image.size)])
                    groups[-1] += map(as_tile, [*_mask_pictures(picture).values(), picture.image])
                bar.advance()
            for written in waiting:
                written.result()

        writer.write(folder, records(), model.classes, model.class_ids, yolo_names=model.yolo_names)
        if not sampling.interpolate:  # no seeds stand for the steps between two draws
            again = sampling.batches(layouts.values())
            write_layouts(folder / "layouts.json", chain.from_iterable(seeded for seeded, _ in again))
        per_sample = ["raw masks", "adapted masks", "picture"] if masks else ["picture"]
        headings = ["layout", *per_sample * min(samples, _SHEET_SAMPLES)]
        save_sheet(contact_sheet(groups, headings), folder / SHEET_NAME)


def save_picture(image: Image.Image, path: Path) -> None:
    """Lossless and quick. It does not wait for the disk, as a lost picture can be painted again."""
    with written_aside(path, sync=False) as aside:
        image.save(aside, "PNG", compress_level=1)


@contextmanager
def _writing(folder: Path, names: str) -> Iterator[None]:
    """Be the only writer in a folder that is unused, or unfinished with files that will all be replaced."""
    mark, digest = folder / _UNFINISHED, hashlib.sha256(names.encode()).hexdigest().encode()
    if not mark.is_file():
        require_unused_folder(folder)
    with locked(folder):
        if not (mark.is_file() and mark.read_bytes() == digest):
            require_unused_folder(folder, "Choose another --out, or repeat a command that was stopped there.")
        write_whole(mark, digest)
        mark_generated(folder)
        yield
        mark.unlink()


def _mask_pictures(picture: Picture) -> dict[str, Image.Image]:
    return {kind: draw_masks(masks) for kind, masks in _masks(picture).items()}


def _masks(picture: Picture) -> dict[str, np.ndarray]:
    kinds = {"raw": picture.raw_masks, "adapted": picture.adapted_masks}
    return {kind: masks for kind, masks in kinds.items() if masks is not None}


def _save(picture: Picture, path: Path, mask_folder: Path) -> None:
    images = {mask_folder / f"{path.stem}.{kind}.png": each for kind, each in _mask_pictures(picture).items()}
    for target, image in {path: picture.image, **images}.items():
        save_picture(image, target)
    if masks := _masks(picture):
        with written_aside(mask_folder / f"{path.stem}.npz", sync=False) as aside, aside.open("wb") as file:
            np.savez_compressed(
                file, allow_pickle=False, **{kind: each.astype(np.float16) for kind, each in masks.items()}
            )
