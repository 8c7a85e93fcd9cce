"""`boxpaint.synthesize`: make labelled pictures, and write them as a dataset for training a detector."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from boxpaint.data.dataset import Dataset, read_dataset
from boxpaint.data.holdout import held_out_by, held_out_by_position, picture_digests, with_validation
from boxpaint.data.images import open_rgb
from boxpaint.drawing import MOST_TILE_SIDE, as_tile, contact_sheet, draw_boxes, save_sheet
from boxpaint.errors import BoxpaintError, explain, unknown_name
from boxpaint.formats.records import Record
from boxpaint.formats.writers import writer_named
from boxpaint.inference.model import Model, load
from boxpaint.inference.picture_folder import SHEET_NAME, save_picture
from boxpaint.layout import Layout
from boxpaint.runtime.devices import DeviceLike
from boxpaint.runtime.files import StrPath, written_aside
from boxpaint.runtime.terminal import progress, say
from boxpaint.size import Size
from boxpaint.synthesis.counts import describe_counts
from boxpaint.synthesis.dropping import kept_pictures
from boxpaint.synthesis.journal import METHODS, Entry, Journal, SynthesisSettings, format_version
from boxpaint.synthesis.made import Made
from boxpaint.synthesis.methods import set_up
from boxpaint.synthesis.real_pictures import copy_real

_ON_SHEET, _WIDE_TILE = 16, 320


def synthesize(
    model: Model | StrPath,
    dataset: Dataset | StrPath,
    out: StrPath,
    *,
    count: int,
    label_format: str = "coco",
    seed: int = 0,
    method: str | None = None,
    with_real: bool = False,
    favour_rare: bool = False,
    class_counts: Mapping[str, int] | None = None,
    mirror: bool = True,
    turn: bool | None = None,
    check: bool = True,
    min_adherence: float = 0,
    device: DeviceLike = None,
) -> None:
    """Write `count` labelled pictures into the folder `out`, or resume doing so.

    Args:
        model: a model, its file or its run.
        dataset: a dataset or its path. Only its training split is built on, and its class ids are kept.
        out: a new or empty folder, or one in which the same call was interrupted.
        count: how many pictures.
        label_format: "coco", "yolo" or "voc". YOLO always gets the real validation pictures.
        seed: decides the pictures.
        method: "transplant" moves real objects into real pictures, "inpaint" paints new objects into them,
            and "generate" paints whole pictures. Default: "transplant", if the model can edit photographs.
        with_real: also write the real training, validation and test pictures.
        favour_rare: add most to the classes with the fewest boxes, so that the counts come out level.
        class_counts: add only these classes, and so many of each in all.
        mirror: mirror half of the pictures and objects, left to right.
        turn: also turn real pictures and objects by right angles. Default: if they look alike any way up.
        check: take out each painted object that the adherence probe does not recognise.
        min_adherence: drop a picture unless the probe recognises this share of its new objects.
        device: where a model given by its path runs. Default: a GPU, if there is one.
    """
    folder, writer = Path(out).expanduser(), writer_named(label_format)
    if method is not None and method not in METHODS:
        raise BoxpaintError(unknown_name("method", method, METHODS))
    if favour_rare and class_counts:
        raise BoxpaintError("--favour-rare and --class-count both choose the classes. Give one of them.")
    model = model if isinstance(model, Model) else load(model, device)
    dataset = dataset if isinstance(dataset, Dataset) else read_dataset(dataset)
    # What training held out stays out here too, so that a detector can be validated on it.
    version = format_version(folder)
    dataset = with_validation(
        dataset, held_out_by_position(dataset) if version == 1 else held_out_by(model, dataset)
    )
    _require_paintable(dataset, model)
    is_current = version >= 3  # an older dataset is finished as it was begun
    method = method or ("transplant" if model.capabilities.inpainting and is_current else "generate")
    if method != "generate" and not model.capabilities.inpainting:
        raise BoxpaintError(
            f"this {model.family} model cannot edit photographs, as {method} does. Give --method generate, "
            "or train with --preset patch."
        )
    if method == "generate" and turn:
        raise BoxpaintError("--turn is for real pictures, and generate paints whole ones. Leave it out.")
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
            method=method,
            check=check and is_current and method != "transplant",
            at_real_size=is_current,
            turn=turn,
            class_counts=dict(class_counts or {}),
            with_real=with_real,
            precision=model.precision,
            sampler=model.sampler,
        )
    except ValidationError as error:
        raise BoxpaintError(f"{explain(error)}.") from error
    train = dataset.splits["train"]
    journal = Journal(
        folder, settings, {*picture_digests(train).tolist(), *(model.card.trained_on if model.card else ())}
    )
    if journal.is_finished():
        say(f"{folder} is already finished.")
        return
    maker, probe = set_up(model, dataset, settings)

    with journal.writing():
        done, next_sample = journal.recover()
        if done:
            say(f"Resuming {folder} after {done:,} of {count:,} pictures.")
        kept = kept_pictures(maker, next_sample, settings, probe)
        with progress("Synthesizing", count, done) as bar:
            for index, (number, made) in zip(range(done, count), kept, strict=False):
                journal.add(
                    _saved(made, number, folder, f"{writer.image_folder}/synthetic-{seed}-{index:06}")
                )
                next_sample = number + 1
                bar.advance()

        def records() -> Iterator[Record]:
            return (Record(folder / entry.file, entry.layout, entry.size or model.size) for entry in journal)

        # Only YOLO's files say what to validate on.
        names = [name for name in dataset.splits if with_real or (name == "val" and label_format == "yolo")]
        real = copy_real({name: dataset.splits[name] for name in names}, folder, writer)
        writer.write(
            folder,
            itertools.chain(real.get("train", ()), records()),
            dataset.classes,
            dataset.class_ids,
            yolo_names=dataset.yolo_names,
            validation=real.get("val", ()),
            test=real.get("test", ()),
        )
        _save_sheet(list(itertools.islice(journal, _ON_SHEET)), dataset.classes, folder)
    say(describe_counts(train, journal, settings.class_counts))
    if real:
        say(f"Copied real pictures: {', '.join(f'{len(each):,} to {name}' for name, each in real.items())}.")
    if next_sample > count or min_adherence:
        say(f"Dropped {next_sample - count:,} of {next_sample:,} pictures, for too few good new objects.")
    kind = "painted whole" if method == "generate" else "built on your real ones"
    say(f"Wrote {count:,} picture{'s' * (count != 1)}, {kind}, into {folder}.")
    say(f"Contact sheet: {folder / SHEET_NAME}")


def _require_paintable(dataset: Dataset, model: Model) -> None:
    labels = np.unique(dataset.splits["train"].labels)
    if not len(labels):
        raise BoxpaintError(f"{dataset.path}: its training split has no boxes to make layouts from.")
    if unknown := sorted({dataset.classes[label] for label in labels}.difference(model.classes)):
        raise BoxpaintError(
            f"{dataset.path}: {unknown_name('class', unknown[0], model.classes)} "
            "Train or fine-tune the model on this dataset first."
        )


def _saved(made: Made, sample: int, folder: Path, stem: str) -> Entry:
    file = f"{stem}.jpg" if made.as_jpeg else f"{stem}.png"
    if made.as_jpeg:
        with written_aside(folder / file, sync=False) as aside:
            made.image.save(aside, "JPEG", quality=95, subsampling=0)
    else:
        save_picture(made.image, folder / file)
    return Entry(
        file=file,
        sample=sample,
        origins=made.origins,
        layout=made.layout,
        size=Size(*made.image.size),
        real=len(made.layout.objects) - made.new or None,
        failed=made.failed or None,
    )


def _save_sheet(entries: list[Entry], classes: list[str], folder: Path) -> None:
    groups = []
    for entry in entries:
        tile = as_tile(open_rgb(folder / entry.file, least_side=MOST_TILE_SIDE))
        new = Layout(objects=entry.layout.objects[entry.real :])
        groups.append((tile, draw_boxes(tile, new, classes)))
    columns = 4 if groups[0][0].width > _WIDE_TILE else 8
    save_sheet(contact_sheet(groups, ["picture", "new objects"], columns), folder / SHEET_NAME)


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
