"""`boxpaint.train`: put a run together, new or resumed, and hand it to the loop."""

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch

from boxpaint.data.dataset import Dataset, read_dataset
from boxpaint.data.holdout import choose_held_out, held_out_by, held_out_by_position, with_validation
from boxpaint.errors import BoxpaintError
from boxpaint.inference.file import find_model
from boxpaint.inference.model import Model, load
from boxpaint.runtime import distributed
from boxpaint.runtime.devices import DeviceLike, out_of_memory_advice
from boxpaint.runtime.files import StrPath, locked
from boxpaint.runtime.terminal import say
from boxpaint.size import SizeLike
from boxpaint.training.callback import Callback
from boxpaint.training.card import card_for
from boxpaint.training.choice import shrinking_remark
from boxpaint.training.clock import Clock
from boxpaint.training.config import Config, flatten
from boxpaint.training.config_file import ConfigFile, naming, read_config
from boxpaint.training.loop import Loop
from boxpaint.training.preflight import require_agreement_with_cpu
from boxpaint.training.request import (
    config_to_run,
    data_digest,
    default_preset,
    extended,
    overlaid,
    require_micro_batches_fit,
    require_ranks_agree,
    require_same_origin,
    resolve,
)
from boxpaint.training.run import Provenance, Run, RunRecord, State
from boxpaint.training.samples import SampleSheet
from boxpaint.training.trainer import Trainer, build_objective


@out_of_memory_advice(
    "Raise --accumulate, which takes each batch in parts. Or lower --size, or --set batch_size or "
    "generator.width (in another --out, once a run has saved)."
)
def train(
    dataset: Dataset | StrPath,
    out: StrPath,
    *,
    preset: str | None = None,
    size: SizeLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    from_model: Model | StrPath | None = None,
    config: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    callback: Callback | None = None,
    device: DeviceLike = None,
    accumulate: int = 1,
    compile: bool = False,
) -> Run:
    """Train a model in the folder `out`, or resume the same run there. Under torchrun, the ranks share it.

    Args:
        dataset: a dataset, or its folder or annotation file.
        out: the run's folder.
        preset: a name in `boxpaint.registry.PRESETS`. Default: `fast` if a size is given; otherwise
            `patch` or `fast`, whichever suits the boxes.
        size: `128`, `"192x128"` or `(192, 128)`. Default: the preset's.
        minutes, steps: the budget; give one at most. Default: the preset's. It counts from the start of the
            run, so a larger one than before trains that run for longer.
        seed: the source of all that is random. Default: 0.
        from_model: a model to fine-tune, or its file or run. Its classes are matched by name.
        config: a YAML file of a preset and settings, or a run's `config.json`. Other arguments override it.
        settings: changes to the preset, such as `{"generator.width": 32}`.
        callback: called with an `Update` for each entry of the log, on rank 0. If it raises, the run is saved
            and stops.
        device: such as `"cpu"` or `"cuda:1"`. Default: a GPU if there is one.
        accumulate: take each batch in so many micro-batches, to need less memory. It may differ on resuming.
        compile: use torch.compile, which takes minutes at each start, and on one GPU CUDA graphs.

    Returns:
        The run, which `boxpaint.load` opens.
    """
    file = ConfigFile(None, {}) if config is None else read_config(Path(config).expanduser())
    run, device = Run(out), distributed.init(device)
    stored = distributed.on_rank_zero(run.read_record)
    distributed.all_gather(lambda: require_agreement_with_cpu(device))
    dataset = dataset if isinstance(dataset, Dataset) else read_dataset(dataset)
    source = from_model if isinstance(from_model, Model | None) else load(from_model, "cpu")
    say(dataset.summary())
    if stored:
        held_out = held_out_by_position(dataset) if stored.held_out is None else stored.held_out
    else:  # fine-tuning must not validate on what its source was trained on
        held_out = (held_out_by(source, dataset) if source else None) or choose_held_out(dataset)
    dataset = with_validation(dataset, held_out)
    split = dataset.splits["train"]
    if not len(split.labels):
        raise BoxpaintError(f"{dataset.path}: has no training pictures with boxes.")

    named = {"generator.size": size, "minutes": minutes, "steps": steps, "seed": seed}
    asked = {name: value for name, value in named.items() if value is not None} | flatten(settings or {})
    asked = overlaid({"seed": 0} | file.settings, asked)
    preset = preset or file.preset or default_preset(split, asked, stored, source)
    with naming(config):
        chosen = config_to_run(
            run.folder, stored, preset, asked, lambda: resolve(preset, asked, split, device, source)
        )
        chosen.curriculum.check(dataset.classes)
    require_micro_batches_fit(split, chosen, accumulate)
    if remark := shrinking_remark(split, chosen.generator.size):
        say(remark)
    if not stored and chosen.discriminator is not None:
        chosen.discriminator.download()  # a missing network is reported before the pictures are decoded
    batches = chosen.generator.batches(split, chosen.batch_size, chosen.mirror, chosen.seed, device)
    record = RunRecord(
        origin=Provenance(
            preset=preset, data=data_digest(dataset, batches.key), from_model=_digest(from_model)
        ),
        asked={name: value for name, value in chosen.flat().items() if name in asked},
        config=chosen,
        held_out=held_out,
    )
    require_ranks_agree(record)
    if stored:
        require_same_origin(run.folder, stored.origin, record.origin)

    with ExitStack() as held:
        take_over = partial(distributed.on_rank_zero, lambda: _take_over(run, stored, record, held))
        state = take_over() if stored else None
        clock = state.clock.against(chosen.steps, chosen.minutes) if state else Clock()
        if clock.progress >= 1:
            say(f"{run.folder} has already finished its {clock.step:,} steps. A larger budget extends it.")
        if clock.progress < 1 or not distributed.on_rank_zero(lambda: run.is_published(clock.step)):
            objective = build_objective(
                chosen, dataset.classes, device, *(() if state else (source, batches))
            )
            sheet = SampleSheet(dataset, chosen.generator)
            if state:
                objective.load_state_dict(state.objective)
            if not stored:  # a new folder is made only once nothing more can be refused
                take_over()
            trainer, card = Trainer(chosen, batches, objective, accumulate), card_for(record, dataset, source)
            loop = Loop(run, dataset, trainer, sheet, held_out, card, clock, callback)
            if clock.progress < 1:
                say(_plan(preset, chosen, device, clock))
                _train_or_discard(loop, compile)
            else:
                distributed.on_rank_zero(loop.publish)
            clock = loop.clock
    if clock.progress >= 1:
        say(f"Model: {run.model_path}\nSamples: {run.sheet_path(clock.step)}")
    return run


def _train_or_discard(loop: Loop, compile: bool) -> None:
    try:
        loop.train(compile)
    except (RuntimeError, MemoryError):
        if distributed.rank() == 0 and not loop.has_saved_progress():
            loop.run.discard()  # nothing is lost, and smaller settings may use the folder
        raise


def _take_over(run: Run, stored: RunRecord | None, record: RunRecord, held: ExitStack) -> State | None:
    """Lock the folder for as long as `held`, and get it ready. Returns the state to resume from."""
    held.enter_context(locked(run.folder))
    if run.read_record() != stored:
        raise BoxpaintError(f"{run.folder}: another process has just trained here. Choose another --out.")
    state = run.read_state()
    clock = state.clock if state else Clock()
    if stored and stored.config != record.config:
        run.extend(extended(run.folder, stored, record, clock), clock)
    run.begin(record, clock.step)
    return state


def _digest(model: Model | StrPath | None) -> str | None:
    if model is None:
        return None
    content = model.to_bytes() if isinstance(model, Model) else find_model(Path(model)).read_bytes()
    return hashlib.sha256(content).hexdigest()


def _plan(preset: str, config: Config, device: torch.device, clock: Clock) -> str:
    where = f"{distributed.world_size()} ranks ({device.type})" if distributed.world_size() > 1 else device
    plan = f"preset {preset} at {config.generator.size} on {where} for {config.budget}"
    return (
        f"Resuming {plan}, from step {clock.step:,} ({clock.progress:.0%})."
        if clock.step
        else f"Training {plan}."
    )
