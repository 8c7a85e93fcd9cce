"""`boxpaint.train`: put a run together, new or resumed, and hand it to the loop."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from boxpaint.data.batches import Batch, Batches
from boxpaint.data.dataset import Dataset, read_dataset
from boxpaint.data.holdout import with_validation
from boxpaint.data.pixels import load_pixels
from boxpaint.errors import BoxpaintError
from boxpaint.inference.file import find_model
from boxpaint.inference.model import Model, load
from boxpaint.models.lama.generator import Generator
from boxpaint.runtime import distributed
from boxpaint.runtime.allocator import keep_freed_memory
from boxpaint.runtime.devices import DeviceLike, out_of_memory_advice
from boxpaint.runtime.files import StrPath, locked
from boxpaint.runtime.seeds import derive_seed
from boxpaint.runtime.terminal import say
from boxpaint.size import SizeLike
from boxpaint.training.clock import Clock
from boxpaint.training.config import Config, flatten
from boxpaint.training.fine_tuning import inherit
from boxpaint.training.gan.colour_start import start_at_colours
from boxpaint.training.gan.objective import Adversarial
from boxpaint.training.loop import Loop
from boxpaint.training.request import (
    data_digest,
    repeats,
    require_parts_fit,
    require_ranks_agree,
    require_same_run,
    resolve,
)
from boxpaint.training.run import Origin, Run, RunRecord, State
from boxpaint.training.samples import SampleSheet

_BACKDROP_PICTURES = 256


@out_of_memory_advice(
    "Raise --accumulate, which takes each batch in parts. Or lower --size, or --set batch_size or "
    "generator.width (in another --out, once a run has saved)."
)
def train(
    dataset: Dataset | StrPath,
    out: StrPath,
    *,
    preset: str = "fast",
    size: SizeLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    from_model: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    device: DeviceLike = None,
    accumulate: int = 1,
    compile: bool = False,
) -> Run:
    """Train a model in the folder `out`, or resume the same run there. Under torchrun, the ranks share it.

    Args:
        size: `128`, `"192x128"` or `(192, 128)`. Default: the preset's.
        minutes, steps: the budget; give one at most. Default: the preset's.
        from_model: a model to fine-tune. Its classes are matched by name.
        settings: changes to the preset, such as `{"generator.width": 32}`.
        accumulate: take each batch in so many parts, which needs less memory. It may differ on resuming.
        compile: use torch.compile, which takes minutes at each start, and on one GPU CUDA graphs.
    """
    run, device = Run(out), distributed.init(device)
    stored = distributed.on_rank_zero(run.read_record)
    dataset = dataset if isinstance(dataset, Dataset) else read_dataset(dataset)
    if not dataset.splits.get("train") or not len(dataset.splits["train"].labels):
        raise BoxpaintError(f"the dataset has no training pictures with boxes:\n{dataset.summary()}")
    say(dataset.summary())
    dataset = with_validation(dataset)  # the same for every run, so that seeds can be compared

    source = None if from_model is None else load(from_model, "cpu")
    named = {"generator.size": size, "minutes": minutes, "steps": steps, "seed": seed}
    asked = {name: value for name, value in named.items() if value is not None} | flatten(settings or {})
    if stored and repeats(stored, preset, asked):
        wanted = stored.config
    else:
        wanted = resolve(preset, asked, len(dataset.splits["train"]), device, source)
    config = stored.config if stored else wanted
    config.curriculum.check(dataset.classes)
    require_parts_fit(dataset.splits["train"], config, accumulate)
    pixels = load_pixels(dataset.splits["train"], config.generator.size)
    record = RunRecord(
        origin=Origin(preset=preset, data=data_digest(dataset, pixels.key), from_model=_digest(from_model)),
        asked={name: value for name, value in wanted.flat().items() if name in asked},
        config=wanted,
    )
    require_ranks_agree(record)
    if stored:
        require_same_run(run.folder, stored, record)

    # All that can be refused comes before the folder is made.
    batches = Batches(
        dataset.splits["train"], pixels.array, config.batch_size, config.mirror, config.seed, device
    )
    objective = build_objective(config, dataset.classes, device, source, batches)
    sheet = SampleSheet(dataset, config.generator.size)
    with ExitStack() as held:
        state = distributed.on_rank_zero(lambda: _take_over(run, stored, record, held))
        if state:
            objective.load_state_dict(state.objective)
        clock = state.clock if state else Clock()
        loop = Loop(run, config, dataset, batches, objective, sheet, device, clock, accumulate)
        if clock.progress < 1:
            say(_plan(preset, config, device, clock))
            if compile:
                objective.compile()
            try:
                loop.train(compile)
            except (RuntimeError, MemoryError):
                if distributed.rank() == 0 and not loop.has_saved_progress():
                    run.discard()  # nothing is lost, and smaller settings may use the folder
                raise
        else:
            say(f"{run.folder} has already finished its {clock.step:,} steps.")
            if distributed.rank() == 0 and not (
                run.model_path.exists() and run.sheet_path(clock.step).exists()
            ):
                loop.publish()
    if loop.clock.progress >= 1:
        say(f"Model: {run.model_path}\nSamples: {run.sheet_path(loop.clock.step)}")
    return run


def _take_over(run: Run, stored: RunRecord | None, record: RunRecord, held: ExitStack) -> State | None:
    """Lock the folder for as long as `held`, and get it ready. Returns the state to resume from."""
    held.enter_context(locked(run.folder))
    if run.read_record() != stored:
        raise BoxpaintError(f"{run.folder}: another process has just trained here. Choose another --out.")
    state = run.read_state()
    run.begin(record, state.clock.step if state else 0)
    return state


def build_objective(
    config: Config,
    classes: list[str],
    device: torch.device,
    source: Model | None = None,
    batches: Iterable[Batch] | None = None,
) -> Adversarial:
    """The first few `batches` tell it the colours of the data."""
    if device.type == "cpu":
        keep_freed_memory()
    with torch.random.fork_rng(devices=[]):  # the caller's random stream is left as it was
        torch.default_generator.manual_seed(derive_seed(config.seed, "weights"))
        generator = Generator(config.generator, len(classes))
        discriminator = config.discriminator.build(config.generator.size, len(classes))
    if source is not None:
        inherit(generator, classes, source)
    elif config.colour_start and batches is not None:
        start_at_colours(generator, torch.cat([images for images, _ in islice(batches, 4)]).cpu())
    objective = Adversarial(generator.to(device), discriminator.to(device), config.objective)
    if objective.backdrops is not None and batches is not None:
        objective.backdrops.fit(islice(batches, math.ceil(_BACKDROP_PICTURES / config.batch_size)))
    return objective


def _digest(model: StrPath | None) -> str | None:
    return None if model is None else hashlib.sha256(find_model(Path(model)).read_bytes()).hexdigest()


def _plan(preset: str, config: Config, device: torch.device, clock: Clock) -> str:
    budget = f"{config.steps:,} steps" if config.steps else f"{config.minutes:g} minutes"
    where = f"{distributed.world_size()} ranks ({device.type})" if distributed.world_size() > 1 else device
    plan = f"preset {preset} at {config.generator.size} on {where} for {budget}"
    return (
        f"Resuming {plan}, from step {clock.step:,} ({clock.progress:.0%})."
        if clock.step
        else f"Training {plan}."
    )
