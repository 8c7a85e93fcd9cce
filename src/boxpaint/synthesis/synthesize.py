"""`boxpaint.synthesize`: sample layouts, paint them, and write a dataset for training a detector."""

import hashlib
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from pydantic import ValidationError

from boxpaint.data.dataset import Dataset, read_dataset
from boxpaint.data.holdout import held_out_by, held_out_by_position, with_validation
from boxpaint.data.images import open_rgb
from boxpaint.data.named_layouts import picture_names
from boxpaint.drawing import as_tile, contact_sheet, draw_boxes, save_sheet
from boxpaint.errors import BoxpaintError, explain, unknown_name
from boxpaint.formats.records import Record
from boxpaint.formats.writers import writer_named
from boxpaint.inference.model import Model, load
from boxpaint.inference.picture_folder import SHEET_NAME, save_picture
from boxpaint.layout import Layout
from boxpaint.runtime.devices import DeviceLike
from boxpaint.runtime.files import StrPath, written_aside
from boxpaint.runtime.terminal import progress, say
from boxpaint.synthesis.journal import Entry, Journal, SynthesisSettings, format_version
from boxpaint.synthesis.sampler import LayoutSampler, Sample

if TYPE_CHECKING:
    from boxpaint.evaluation.probe import Probe

_CHUNK = 32  # samples painted together; always the same ones, so that resuming changes no pixel
_MOST_DROPPED_IN_A_ROW = 500
_ON_SHEET = 16


def synthesize(
    model: Model | StrPath,
    dataset: Dataset | StrPath,
    out: StrPath,
    *,
    count: int,
    label_format: str = "coco",
    seed: int = 0,
    mirror: bool = True,
    favour_rare: bool = False,
    min_adherence: float = 0,
    device: DeviceLike = None,
) -> None:
    """Write `count` labelled pictures into the folder `out`, or resume doing so.

    Args:
        model: a model, its file or its run.
        dataset: a dataset or its path. Its training split gives the layouts, and its class ids are kept.
        out: a new or empty folder, or one in which the same call was interrupted.
        count: how many pictures.
        label_format: "coco", "yolo" or "voc". YOLO also gets the real validation pictures, in `out/val`.
        seed: decides the layouts and their pictures.
        mirror: mirror half of the layouts, left to right.
        favour_rare: draw layouts as often for each class, however few boxes it has.
        min_adherence: drop a picture unless the adherence probe recognises this share of its objects.
        device: where a model given by its path paints. Default: a GPU, if there is one.
    """
    folder, writer = Path(out).expanduser(), writer_named(label_format)
    model = model if isinstance(model, Model) else load(model, device)
    dataset = dataset if isinstance(dataset, Dataset) else read_dataset(dataset)
    # What training held out stays out here too, so that a detector can be validated on it.
    held_out = held_out_by_position(dataset) if format_version(folder) == 1 else held_out_by(model, dataset)
    dataset = with_validation(dataset, held_out)
    _require_paintable(dataset, model)
    try:
        settings = SynthesisSettings(
            model=_model_digest(model),
            data=_data_digest(dataset),
            count=count,
            format=label_format,
            seed=seed,
            mirror=mirror,
            favour_rare=favour_rare,
            min_adherence=min_adherence,
        )
    except ValidationError as error:
        raise BoxpaintError(f"{explain(error)}.") from error
    journal = Journal(folder, settings)
    if journal.is_finished():
        say(f"{folder} is already finished.")
        return
    sampler = LayoutSampler(dataset.splits["train"], seed, mirror, favour_rare)
    probe = _fit_probe(dataset, model) if min_adherence else None

    with journal.writing():
        done, next_sample = journal.recover()
        if done:
            say(f"Resuming {folder} after {done:,} of {count:,} pictures.")
        kept = _kept_pictures(model, sampler, next_sample, probe, min_adherence)
        with progress("Synthesizing", count, done) as bar:
            for index, (number, sample, image) in zip(range(done, count), kept, strict=False):
                file = f"{writer.image_folder}/synthetic-{seed}-{index:06}.png"
                save_picture(image, folder / file)
                journal.add(Entry(file=file, sample=number, origins=sample.origins, layout=sample.layout))
                next_sample = number + 1
                bar.advance()

        def records() -> Iterator[Record]:
            return (Record(folder / entry.file, entry.layout, model.size) for entry in journal)

        # Only YOLO's files say what to validate on.
        real = dataset.splits.get("val", ()) if label_format == "yolo" else ()
        validation = _copied(list(real), folder / "val" / writer.image_folder)
        writer.write(
            folder,
            records(),
            dataset.classes,
            dataset.class_ids,
            yolo_names=dataset.yolo_names,
            validation=validation,
        )
        _save_sheet(list(itertools.islice(records(), _ON_SHEET)), dataset.classes, folder / SHEET_NAME)
    if validation:
        say(f"Copied {len(validation):,} real pictures into {folder / 'val'}, for a detector to validate on.")
    if probe:
        say(f"The adherence probe dropped {next_sample - count:,} of {next_sample:,} pictures.")
    say(f"Wrote {count:,} picture{'s' * (count != 1)} into {folder}. Contact sheet: {folder / SHEET_NAME}")


def _require_paintable(dataset: Dataset, model: Model) -> None:
    labels = np.unique(dataset.splits["train"].labels)
    if not len(labels):
        raise BoxpaintError(f"{dataset.path}: its training split has no boxes to make layouts from.")
    if unknown := sorted({dataset.classes[label] for label in labels}.difference(model.classes)):
        raise BoxpaintError(
            f"{dataset.path}: {unknown_name('class', unknown[0], model.classes)} "
            "Train or fine-tune the model on this dataset first."
        )


def _fit_probe(dataset: Dataset, model: Model) -> "Probe":
    from boxpaint.evaluation.probe import fit_probe

    return fit_probe(dataset, model.size, model.device)


def _kept_pictures(
    model: Model, sampler: LayoutSampler, first: int, probe: "Probe | None", min_adherence: float
) -> Iterator[tuple[int, Sample, Image.Image]]:
    """Samples from number `first` on, with their pictures, but for those that fail the probe."""
    last_kept = first - 1
    for start in itertools.count(first - first % _CHUNK, _CHUNK):
        samples = [sampler.sample(start + place) for place in range(_CHUNK)]
        layouts = [sample.layout for sample in samples]
        images = model.generate(layouts)
        seen = probe.predict(images, layouts) if probe else None
        for place, number in enumerate(range(start, start + _CHUNK)):
            if number >= first and (seen is None or _adherence(layouts[place], seen[place]) >= min_adherence):
                last_kept = number
                yield number, samples[place], images[place]
        if number - last_kept > _MOST_DROPPED_IN_A_ROW:
            raise BoxpaintError(
                f"{number - last_kept} pictures in a row failed the adherence probe. Train the model "
                f"further, or give a --min-adherence under {min_adherence:g} and another --out."
            )


def _adherence(layout: Layout, seen: list[str | None]) -> float:
    right = [each.label == name for each, name in zip(layout.objects, seen, strict=True)]
    return sum(right) / len(right) if right else 1


def _copied(real: list[Record], folder: Path) -> list[Record]:
    """Real pictures, under names that neither the dataset's own nor synthetic pictures have."""
    copies = []
    for record, name in zip(real, picture_names(real), strict=True):
        if record.levels is None:
            path = folder / f"real-{name}{record.path.suffix}"
            with written_aside(path, sync=False) as aside:
                shutil.copyfile(record.path, aside)
        else:  # deep pictures get the scale that the model learned
            path = folder / f"real-{name}.png"
            save_picture(open_rgb(record.path, record.levels), path)
        copies.append(Record(path, record.layout, record.size))
    return copies


def _save_sheet(records: list[Record], classes: list[str], path: Path) -> None:
    tiles = [as_tile(open_rgb(record.path)) for record in records]
    groups = [
        (tile, draw_boxes(tile, each.layout, classes)) for tile, each in zip(tiles, records, strict=True)
    ]
    save_sheet(contact_sheet(groups, ["picture", "labels"]), path)


def _model_digest(model: Model) -> str:
    digest = hashlib.sha256(repr((model.classes, model.size)).encode())
    for tensor in model.weights().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


def _data_digest(dataset: Dataset) -> str:
    split = dataset.splits["train"]
    names = [path.name for path in split.paths]
    digest = hashlib.sha256(repr((names, dataset.classes, dataset.class_ids, split.objects_shown)).encode())
    for column in (split.offsets, split.labels, split.boxes):
        digest.update(column.tobytes())
    return digest.hexdigest()
