"""From what the user asked for to a run's record, and whether a stored run is that same run."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from boxpaint.data.dataset import Dataset
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.inference.model import Model
from boxpaint.layout import MAX_OBJECTS
from boxpaint.runtime import distributed
from boxpaint.size import parse_size
from boxpaint.training.config import Config, flatten
from boxpaint.training.presets import PRESETS
from boxpaint.training.run import RunRecord

_MOST_MASK_VALUES = 2**30
_ORIGIN_DIFFERENCES = {
    "preset": "another preset",
    "data": "other pictures or boxes",
    "from_model": "another --from model",
}


def resolve(
    preset: str, asked: Mapping[str, Any], picture_count: int, device: torch.device, source: Model | None
) -> Config:
    """The preset, then what fine-tuning implies, then the settings that the user named."""
    if preset not in PRESETS:
        raise BoxpaintError(unknown_name("preset", preset, PRESETS))
    asked = _with_parsed_size(asked)
    size = asked.pop("generator.size", None if source is None else source.size)
    config = PRESETS[preset](size, picture_count, device)
    if source is None:
        return config.changed(asked)
    inherited = flatten({"generator": source.generator.settings.model_dump(mode="json")})
    # This aid to a cold start pulls towards blur, which would undo what the model has learned.
    warm = {"objective.pixel_weight": 0} if config.objective.pixel_steps else {}
    config = config.changed(inherited | warm | asked | {"generator.size": size})
    if conflicts := _differences(inherited, config.flat()):
        raise BoxpaintError(
            f"--from keeps its model's size and widths: {conflicts[0]}. Leave that setting out."
        )
    return config


def repeats(stored: RunRecord, preset: str, asked: Mapping[str, Any]) -> bool:
    """Whether a stored run asked for just this. Its settings may be ones that today's preset lacks."""
    if (stored.origin.preset, stored.asked.keys()) != (preset, asked.keys()):
        return False
    return stored.config.changed(_with_parsed_size(asked)) == stored.config


def require_same_run(folder: Path, stored: RunRecord, wanted: RunRecord) -> None:
    """The same command resumes even where the preset has since come out differently, as on another device."""
    differences = [
        difference
        for field, difference in _ORIGIN_DIFFERENCES.items()
        if getattr(stored.origin, field) != getattr(wanted.origin, field)
    ]
    if stored.asked != wanted.asked and stored.origin.preset == wanted.origin.preset:
        differences += _differences(stored.config.flat(), wanted.config.flat())
    if differences:
        raise BoxpaintError(
            f"{folder}: holds a run with another configuration ({'; '.join(differences[:4])}). Give its own "
            f"command to resume it, or choose another --out, with --from {folder} to build on its model."
        )


def require_ranks_agree(record: RunRecord) -> None:
    for rank, theirs in enumerate(records := distributed.all_gather(lambda: record)):
        if theirs != records[0]:
            raise BoxpaintError(
                f"rank {rank} has other data or settings than rank 0. The ranks share one run, so give "
                "every machine the same command and the same pictures."
            )


def require_parts_fit(split: Split, config: Config, accumulate: int) -> None:
    """A batch is split over the ranks, and each share into `accumulate` parts."""
    parts = distributed.world_size() * accumulate
    if not 1 <= parts <= config.batch_size:
        raise BoxpaintError(
            f"a batch of {config.batch_size:,} cannot be taken in {parts:,} parts (ranks x --accumulate). "
            "Use fewer ranks, or change --accumulate."
        )
    # A part holds a mask for each place of its most crowded layout. Better to know now than hours in.
    counts = np.minimum(np.diff(split.offsets), split.objects_shown or MAX_OBJECTS)
    largest_batch = _MOST_MASK_VALUES // (int(counts.max()) * math.prod(config.generator.size)) * parts
    if config.batch_size > largest_batch:
        raise BoxpaintError(
            f"{split.files[counts.argmax()]}: its {counts.max():,} boxes at {config.generator.size} fit a "
            f"batch of {largest_batch:,} at most, not {config.batch_size:,}. Lower --size or "
            "--set batch_size, raise --accumulate, or cut it into tiles."
        )


def data_digest(dataset: Dataset, pixels_key: str) -> str:
    split = dataset.splits["train"]
    digest = hashlib.sha256(json.dumps([dataset.classes, pixels_key]).encode())
    for column, dtype in (split.boxes, "<f4"), (split.labels, "<i8"), (split.offsets, "<i8"):
        digest.update(np.asarray(column, dtype).tobytes())
    return digest.hexdigest()


def _with_parsed_size(asked: Mapping[str, Any]) -> dict[str, Any]:
    return {name: parse_size(value) if name == "generator.size" else value for name, value in asked.items()}


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} is {json.dumps(value)[:40]}, not {json.dumps(new.get(name))[:40]}"
        for name, value in old.items()
        if value != new.get(name)
    ]
