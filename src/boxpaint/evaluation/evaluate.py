"""`boxpaint.evaluate`: settle what is to be scored, refuse what cannot be, and run the metrics."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from boxpaint.data.dataset import Dataset, read_dataset
from boxpaint.data.split import Split
from boxpaint.drawing import as_tile, draw_layout
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.evaluation.extractors import KINDS
from boxpaint.evaluation.meanings import BLUR_HARMS
from boxpaint.evaluation.pictures import some_of
from boxpaint.evaluation.protocols import PROTOCOLS, Protocol
from boxpaint.evaluation.result import Evaluation, Gallery, Score
from boxpaint.evaluation.scoring import Scoring
from boxpaint.evaluation.sources import FolderSource, FunctionSource, ModelSource, Paint, Source, open_source
from boxpaint.evaluation.splits import scored_split
from boxpaint.inference.file import MODEL_NAME
from boxpaint.inference.latents import Latents
from boxpaint.inference.model import Model
from boxpaint.registry import METRICS
from boxpaint.runtime.cache import scratch_folder
from boxpaint.runtime.devices import DeviceLike, choose_device
from boxpaint.runtime.files import StrPath
from boxpaint.runtime.terminal import say
from boxpaint.size import MAX_CANVAS_SIDE, MAX_SIDE, Size, SizeLike, parse_size

MOST_SAMPLES = 100
_SHOWN = 6
_SEEN_WHOLE = 299  # the longest side that the networks take without shrinking it


def evaluate(
    model: Model | StrPath | Paint,
    dataset: Dataset | StrPath,
    *,
    split: str | None = None,
    metrics: Sequence[str] | None = None,
    protocol: str = "quick",
    layouts: int | None = None,
    samples: int | None = None,
    seed: int = 0,
    size: SizeLike | None = None,
    steps: int | None = None,
    guidance: float | None = None,
    networks: Mapping[str, StrPath] | None = None,
    sides: Mapping[str, int] | None = None,
    detections: StrPath | None = None,
    latents: Latents | None = None,
    blurred: bool = False,
    device: DeviceLike = None,
) -> Evaluation:
    """Score a model, a function or a folder of pictures named like the dataset's, against the real ones.

    Args:
        model: a model, its file or its run; a folder of pictures; or a function from a list of layouts
            to as many pictures, as PIL images or uint8 arrays [H, W, 3].
        dataset: a dataset, or its path.
        split: default "val"; where there is none, the pictures that training held out.
        metrics: names, or `["all"]`. Default: the protocol's.
        protocol: "quick", "lama" or "ldm". It sets the counts, the networks and the default metrics.
        layouts, samples: at most this many layouts, and this many pictures of each. Default: the protocol's.
        seed: gives the pictures that `Model.generate` paints with it.
        size: what a folder's or a function's pictures, and the real ones, are squashed to. Default: the
            folder's commonest, or that of the function's first picture.
        steps, guidance: for a diffusion model, as for `Model.with_sampler`.
        networks: a folder for any network, such as `{"fid-inception": "weights/"}`.
        sides: another input size for any network, such as `{"tv-inception": 160}`. It renames the scores.
        detections: a COCO results file, to score in place of a detector's output.
        latents: passed to `Model.paint`, with the scored layouts, once for each sample.
        blurred: also score heavily blurred real pictures, which gives the report its scale.
        device: default a GPU, if there is one.

    Returns:
        The scores by name, with what real pictures score in their place. Printed, it is a table.
    """
    if protocol not in PROTOCOLS:
        raise BoxpaintError(unknown_name("protocol", protocol, PROTOCOLS))
    rules, device = PROTOCOLS[protocol], choose_device(device)
    wanted, is_named = _metrics(
        metrics, rules, with_detection=bool(detections) or "detector" in (networks or {})
    )
    _check_counts(layouts, samples)
    _check_networks(networks or {}, sides or {}, protocol)
    if detections and "detector" in (networks or {}):
        raise BoxpaintError("give either --detector or --detections, not both.")
    read = dataset if isinstance(dataset, Dataset) else read_dataset(dataset)
    opened = model if callable(model) else open_source(model, device)
    if isinstance(opened, Model):
        opened = opened.with_sampler(steps, guidance)
    elif steps is not None or guidance is not None:
        raise BoxpaintError(f"{_name_of(model)}: is not a model. Leave out --steps and --guidance.")
    dataset, split, listed_name = scored_split(read, split, [opened] if isinstance(opened, Model) else [])
    whole, listed = dataset.splits[split], read.splits[listed_name]
    if len(whole) < 2:
        raise BoxpaintError(
            f"{read.path}: {split} has one picture, and scores need two. Add some, or use --split train."
        )
    notes: list[str] = []

    source: Source
    scored, count = some_of(whole, layouts or rules.layouts), samples or rules.samples
    if isinstance(opened, Model):
        source = ModelSource(opened, seed, latents)
        side = _model_size(source.model, scored, size, dataset)
    elif callable(opened):
        source = FunctionSource(opened, seed)
        side = source.own_size(scored[0]) if size is None else parse_size(size)
    else:
        source = FolderSource(opened, listed)
        scored, count = _paired(source, whole, split, layouts or rules.layouts, samples, rules, notes)
        side = source.commonest_size(scored) if size is None else parse_size(size)
    if (len(scored), count) != (usual := (min(rules.layouts or len(whole), len(whole)), rules.samples)):
        notes.append(
            f"Protocol {protocol} has {usual[0]:,} layouts x {usual[1]}. Scores depend on the counts."
        )
        protocol += "-modified"

    if rules is PROTOCOLS["quick"] and not is_named and max(side) > _SEEN_WHOLE and "crop-kid" not in wanted:
        wanted.append("crop-kid")

    positions = {file: position for position, file in enumerate(listed.files)}
    with scratch_folder() as scratch:
        scoring = Scoring(
            dataset=dataset,
            split_name=split,
            listed_name=listed_name,
            split=scored,
            positions=[positions[file] for file in scored.files],
            source=source,
            size=side,
            protocol=rules,
            samples=count,
            metrics=[],
            seed=seed,
            device=device,
            network_sources={kind: os.fspath(path) for kind, path in (networks or {}).items()},
            sides=sides or {},
            detections=None if detections is None else Path(detections).expanduser(),
            scratch=scratch,
        )
        for name in wanted:
            if (lack := METRICS[name].lacks(scoring)) is None:
                scoring.metrics.append(name)
            elif is_named:
                raise BoxpaintError(f"the metric {name} needs {lack}. Leave it out of --metrics.")
            else:
                notes.append(f"Left out {name}: it needs {lack}.")
        for name in scoring.metrics:
            if role := METRICS[name].role:
                scoring.network(role)
        say(f"Scoring {len(scored):,} layouts x {count} at {side} on {device}: {', '.join(scoring.metrics)}.")
        entries = [score for name in scoring.metrics for score in _scores(scoring, name, blurred)]
        setup = {
            "protocol": protocol,
            "source": _name_of(model),
            "dataset": str(dataset.path),
            "format": dataset.format,
            "split": split,
            "layouts": len(scored),
            "samples": count,
            "size": str(side),
            "seed": seed,
            "device": str(device),
        }
        if isinstance(opened, Model) and opened.sampler:
            setup |= opened.sampler._asdict()
        return Evaluation(setup, entries, notes, _samples(scoring))


def _name_of(model: Model | StrPath | Paint) -> str:
    return "a model" if isinstance(model, Model) else "a function" if callable(model) else os.fspath(model)


def _scores(scoring: Scoring, name: str, with_blurred: bool) -> list[Score]:
    metric = METRICS[name]
    scores = metric.score(scoring)
    anchors = metric.score(scoring.blurred) if with_blurred and name in BLUR_HARMS else []
    blurred = {each.name: each.value for each in anchors}
    return [replace(each, metric=name, blurred=blurred.get(each.name)) for each in scores]


def _metrics(names: Sequence[str] | None, rules: Protocol, with_detection: bool) -> tuple[list[str], bool]:
    """The metrics to score, and whether each was asked for by name."""
    names = names.split(",") if isinstance(names, str) else names or []
    names = [name if name in METRICS else name.strip().lower() for name in names if name.strip()]
    for name in names:
        if name not in METRICS and name != "all":
            raise BoxpaintError(unknown_name("metric", name, [*METRICS, "all"]))
    if "all" in names:
        return list(METRICS), False
    chosen = [*(names or rules.metrics), *["detection"] * with_detection]
    return [name for name in METRICS if name in chosen], bool(names)


def _check_counts(layouts: int | None, samples: int | None) -> None:
    if layouts is not None and layouts < 2:
        raise BoxpaintError(f"--layouts is {layouts}. Give 2 or more.")
    if samples is not None and not 1 <= samples <= MOST_SAMPLES:
        raise BoxpaintError(f"--samples is {samples}. Give from 1 to {MOST_SAMPLES}.")


def _check_networks(networks: Mapping[str, StrPath], sides: Mapping[str, int], protocol: str) -> None:
    for kind in [*networks, *sides]:
        if kind not in KINDS:
            raise BoxpaintError(unknown_name("network", kind, KINDS))
    for kind, side in sides.items():
        if (least := KINDS[kind].least_side) is None:
            raise BoxpaintError(f"the input size of {kind} cannot be changed. Leave it out of --side.")
        if not least <= side <= MAX_SIDE:
            raise BoxpaintError(f"--side {kind}={side}: give from {least} to {MAX_SIDE} pixels.")
    used = dict.fromkeys(PROTOCOLS[protocol].networks.values())
    for kind in {*networks, *sides}.difference(used):
        raise BoxpaintError(
            f"protocol {protocol} does not use {kind}, only {', '.join(used)}. Choose another --protocol."
        )


def _model_size(model: Model, scored: Split, size: SizeLike | None, dataset: Dataset) -> Size:
    if size is not None and parse_size(size, MAX_CANVAS_SIDE) != model.size:
        raise BoxpaintError(f"the model paints at {model.size}. Leave out --size, which is for folders.")
    for label in np.unique(scored.labels):
        if scored.classes[label] not in model.classes:
            raise BoxpaintError(
                f"{dataset.path}: the model has not learned all its classes: "
                f"{unknown_name('class', scored.classes[label], model.classes)}"
            )
    return model.size


def _paired(
    folder: FolderSource,
    whole: Split,
    name: str,
    layouts: int | None,
    samples: int | None,
    rules: Protocol,
    notes: list[str],
) -> tuple[Split, int]:
    """The layouts that the folder has pictures of, and how many of each are scored."""
    has_pictures = np.array([file in folder.samples for file in whole.files])
    if has_pictures.sum() < 2:
        stem = whole.paths[0].stem
        raise BoxpaintError(
            f"{folder.path}: has no {MODEL_NAME}, and of its {folder.file_count:,} pictures "
            f"{has_pictures.sum()} are named like one of the split {name}. Name them like {stem}.png or "
            f"{stem}_0.png, or choose another --split."
        )
    if not has_pictures.all():
        example = whole.paths[has_pictures.argmin()].stem
        notes.append(f"{(~has_pictures).sum():,} layouts have no picture in the folder, such as {example}.")
    scored = some_of(whole, layouts, has_pictures)
    fewest = min((folder.samples[file] for file in scored.files), key=len)
    if samples and samples > len(fewest):
        raise BoxpaintError(
            f"{fewest[0]}: its layout has {len(fewest)} samples, not {samples}. Lower --samples."
        )
    count = samples or min(rules.samples, len(fewest))
    if unused := folder.file_count - len(scored) * count:
        notes.append(f"{unused:,} of the folder's {folder.file_count:,} pictures are not scored.")
    return scored, count


def _samples(scoring: Scoring) -> Gallery:
    rows = []
    for index in np.unique(np.linspace(0, len(scoring.real) - 1, _SHOWN, dtype=int)).tolist():
        layout = draw_layout(scoring.real.layouts[index], scoring.dataset.classes, scoring.size)
        tiles = [layout, as_tile(scoring.generated[index]), as_tile(scoring.real[index])]
        rows.append((scoring.split.paths[index].name, tiles))
    return Gallery("Samples", ["layout", "generated", "real"], rows)
