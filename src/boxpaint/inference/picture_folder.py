"""Painting many layouts into a folder that is itself a labelled dataset."""

from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from boxpaint.drawing import as_tile, contact_sheet, draw_layout, draw_masks, save_sheet
from boxpaint.errors import BoxpaintError
from boxpaint.formats.layout_file import write_layouts
from boxpaint.formats.records import Record
from boxpaint.formats.writers import writer_named
from boxpaint.inference.model import Model, Picture
from boxpaint.inference.variation import Sampling
from boxpaint.layout import Layout
from boxpaint.runtime.files import require_unused_folder, written_aside
from boxpaint.runtime.terminal import progress

SHEET_NAME = "sheet.png"
_SHEET_LAYOUTS, _SHEET_SAMPLES = 24, 7
_MOST_AT_ONCE = 10_000_000  # pictures and objects, whose labels stay in memory until they are written
_MOST_WAITING = 256  # pictures painted but not yet written


def paint_folder(
    model: Model,
    layouts: Mapping[str, Layout],
    folder: Path,
    sampling: Sampling,
    label_format: str = "coco",
    masks: bool = False,
) -> None:
    """Write pictures of each named layout, their labels, their seeds and a contact sheet."""
    writer, samples = writer_named(label_format), sampling.samples
    require_unused_folder(folder)
    if (total := samples * sum(len(layout.objects) + 1 for layout in layouts.values())) > _MOST_AT_ONCE:
        raise BoxpaintError(
            f"that makes {total:,} pictures and objects, and one folder takes {_MOST_AT_ONCE:,}. "
            "Lower --samples, and paint more into other folders with other seeds."
        )
    seeded, latents = sampling.expand(layouts.values())
    names = [f"{name}_{sample}" if samples > 1 else name for name in layouts for sample in range(samples)]
    pictures = model.paint(seeded, latents=latents, masks=masks)
    records = [
        Record(path=folder / writer.image_folder / f"{name}.png", layout=layout, size=model.size)
        for name, layout in zip(names, seeded, strict=True)
    ]

    groups: list[list[Image.Image]] = []
    waiting: deque[Future[None]] = deque()
    with ThreadPoolExecutor() as pool, progress("Painting", len(records)) as bar:
        for index, (record, picture) in enumerate(zip(records, pictures, strict=True)):
            waiting.append(pool.submit(_save, picture, record.path, folder / "masks"))
            if len(waiting) > _MOST_WAITING:
                waiting.popleft().result()
            position, sample = divmod(index, samples)
            if position < _SHEET_LAYOUTS and sample < _SHEET_SAMPLES:
                if sample == 0:
                    groups.append([draw_layout(picture.layout, model.classes, model.size)])
                groups[-1] += map(as_tile, [*_mask_pictures(picture).values(), picture.image])
            bar.advance()
        for written in waiting:
            written.result()

    writer.write(folder, records, model.classes, model.class_ids)
    if not sampling.interpolate:  # no seeds stand for the steps between two draws
        write_layouts(folder / "layouts.json", seeded)
    per_sample = ["raw masks", "adapted masks", "picture"] if masks else ["picture"]
    headings = ["layout", *per_sample * min(samples, _SHEET_SAMPLES)]
    save_sheet(contact_sheet(groups, headings), folder / SHEET_NAME)


def _mask_pictures(picture: Picture) -> dict[str, Image.Image]:
    return {kind: draw_masks(masks) for kind, masks in _masks(picture).items()}


def _masks(picture: Picture) -> dict[str, np.ndarray]:
    kinds = {"raw": picture.raw_masks, "adapted": picture.adapted_masks}
    return {kind: masks for kind, masks in kinds.items() if masks is not None}


def _save(picture: Picture, path: Path, mask_folder: Path) -> None:
    images = {mask_folder / f"{path.stem}.{kind}.png": each for kind, each in _mask_pictures(picture).items()}
    for target, image in {path: picture.image, **images}.items():
        with written_aside(target, sync=False) as aside:
            image.save(aside, "PNG", compress_level=1)
    if masks := _masks(picture):
        with written_aside(mask_folder / f"{path.stem}.npz", sync=False) as aside, aside.open("wb") as file:
            np.savez_compressed(
                file, allow_pickle=False, **{kind: each.astype(np.float16) for kind, each in masks.items()}
            )
