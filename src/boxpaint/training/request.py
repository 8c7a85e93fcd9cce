"""From what the user asked for to a run's record, and whether a stored run is that same run."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError

from boxpaint.data.dataset import Dataset
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError, explain
from boxpaint.inference.model import Model
from boxpaint.models.lama.generator import LamaSettings
from boxpaint.registry import PRESETS
from boxpaint.runtime import distributed
from boxpaint.runtime.terminal import say
from boxpaint.size import MAX_CANVAS_SIDE, parse_size
from boxpaint.training.choice import choose_preset
from boxpaint.training.clock import Clock
from boxpaint.training.config import BUDGETS, Config, flatten
from boxpaint.training.run import FORMAT_VERSION, Provenance, RunRecord

# The bundled model of earlier releases. A run that fine-tunes it has its weights, and needs it no more.
_EARLIER_CELLS = "201593f56f6528668e0c63ca11c544c008f86e4d43d2a8cbf4e6851eef11a040"


def default_preset(
    split: Split, asked: Mapping[str, Any], stored: RunRecord | None, source: Model | None
) -> str:
    if stored is not None:  # whatever the data would get today
        return stored.origin.preset
    if source is not None:  # the presets named after LAMA's families are the papers' slow recipes
        is_lama = isinstance(source.generator.settings, LamaSettings)
        return source.family if source.family in PRESETS and not is_lama else "fast"
    if "generator.size" in asked:
        return "fast"
    preset, reason = choose_preset(split)
    say(f"Choosing preset {preset}: {reason}.")
    return preset


def overlaid(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Both sets of settings. A budget in `over` replaces one in `under`, whatever their units."""
    replaced = BUDGETS if BUDGETS & over.keys() else ()
    return {name: value for name, value in under.items() if name not in replaced} | dict(over)


def resolve(
    preset: str, asked: Mapping[str, Any], split: Split, device: torch.device, source: Model | None
) -> Config:
    """The preset, then what fine-tuning implies, then the settings that the user named."""
    asked = _with_parsed_size(asked)
    size = asked.pop("generator.size", None if source is None else source.size)
    try:
        config: Config = PRESETS.find(preset)(size, split, device)
    except ValidationError as error:
        raise BoxpaintError(f"preset {preset} at size {size}: {explain(error)}.") from error
    if source is None:
        config = config.changed(asked)
    else:
        if type(config.generator) is not type(source.generator.settings):
            raise BoxpaintError(
                f"preset {preset} cannot fine-tune a model of the family {source.family}. Leave out --preset."
            )
        inherited = flatten({"generator": source.generator.settings.model_dump(mode="json")})
        warm = flatten({"objective": config.objective.fine_tuning_changes()})
        config = config.changed(inherited | warm | asked | {"generator.size": size})
        if conflicts := _differences(inherited, config.flat()):
            raise BoxpaintError(
                f"--from keeps its model's size and widths: {conflicts[0]}. Leave that setting out."
            )
    for name, need in config.ignored().items():
        if name in asked:
            raise BoxpaintError(f"{name} would have no effect without {need}. Leave it out.")
    return config


def config_to_run(
    folder: Path,
    stored: RunRecord | None,
    preset: str,
    asked: Mapping[str, Any],
    resolved: Callable[[], Config],
) -> Config:
    """The `resolved` settings for a new run, or the stored ones, with any budget that is asked for.

    The same command resumes even where the preset has since come out differently, as on another device.
    """
    if stored is None:
        return resolved()
    config, names = stored.config, set(stored.asked)
    if budget := {name: asked[name] for name in BUDGETS & asked.keys()}:
        config, names = config.changed(budget), names - BUDGETS | budget.keys()
    if stored.origin.preset != preset:
        raise _another_run(folder, ["another preset"])
    if names == asked.keys() and config.changed(_with_parsed_size(asked)) == config:
        return config
    if differences := _differences(config.flat(), resolved().flat()):
        raise _another_run(folder, differences)
    return config


def extended(folder: Path, stored: RunRecord, given: RunRecord, clock: Clock) -> RunRecord:
    """The stored record with the `given` budget, which must leave more to do than the stored one."""
    old, new = stored.config, given.config
    before, after = (clock.against(each.steps, each.minutes).progress for each in (old, new))
    if clock.step and after >= before:
        raise BoxpaintError(
            f"{folder}: holds a run of {old.budget}, which has taken {clock.step:,} steps in "
            f"{clock.seconds / 60:.1f} minutes. A budget counts from the start of the run, so "
            f"{new.budget} would not extend it. Give more, or choose another --out."
        )
    budgets = stored.earlier_budgets + (old.budget,) * (clock.step > 0)
    return stored.model_copy(
        update={
            "format_version": FORMAT_VERSION,
            "asked": given.asked,
            "config": new,
            "earlier_budgets": budgets,
        }
    )


def require_same_origin(folder: Path, stored: Provenance, given: Provenance) -> None:
    if stored.data != given.data:
        raise _another_run(folder, ["other pictures or boxes"])
    if stored.from_model not in (given.from_model, given.from_model and _EARLIER_CELLS):
        raise _another_run(folder, ["another --from model"])


def _another_run(folder: Path, differences: list[str]) -> BoxpaintError:
    return BoxpaintError(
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


def require_micro_batches_fit(split: Split, config: Config, accumulate: int) -> None:
    """A batch is split over the ranks, and each share into `accumulate` micro-batches."""
    parts = distributed.world_size() * accumulate
    if not 1 <= parts <= config.batch_size:
        raise BoxpaintError(
            f"a batch of {config.batch_size:,} cannot be taken in {parts:,} parts (ranks x --accumulate). "
            "Use fewer ranks, or change --accumulate."
        )
    config.generator.require_batch_fits(split, config.batch_size, parts)


def data_digest(dataset: Dataset, pixels_key: str) -> str:
    split = dataset.splits["train"]
    digest = hashlib.sha256(json.dumps([dataset.classes, pixels_key]).encode())
    for column, dtype in (split.boxes, "<f4"), (split.labels, "<i8"), (split.offsets, "<i8"):
        digest.update(np.asarray(column, dtype).tobytes())
    return digest.hexdigest()


def _with_parsed_size(asked: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: parse_size(value, MAX_CANVAS_SIDE) if name == "generator.size" else value
        for name, value in asked.items()
    }


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} is {json.dumps(value)[:40]}, not {json.dumps(new.get(name))[:40]}"
        for name, value in old.items()
        if value != new.get(name)
    ]
