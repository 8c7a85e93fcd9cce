"""`boxpaint.train`: put a run together, new or resumed, and hand it to the loop."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from boxpaint.data.batches import Batches
from boxpaint.data.dataset import Dataset, read_dataset, with_validation
from boxpaint.data.pixels import load_pixels
from boxpaint.devices import DeviceLike, choose_device, out_of_memory_advice
from boxpaint.errors import BoxpaintError
from boxpaint.files import StrPath, locked
from boxpaint.model.file import find_model
from boxpaint.model.model import Model, load
from boxpaint.models.generator import Generator
from boxpaint.seeds import derive_seed
from boxpaint.size import SizeLike
from boxpaint.terminal import say
from boxpaint.training.adversarial import Adversarial
from boxpaint.training.clock import Clock
from boxpaint.training.colour_start import start_at_colours
from boxpaint.training.config import Config, flatten
from boxpaint.training.fine_tuning import inherit
from boxpaint.training.loop import Loop
from boxpaint.training.request import data_digest, require_room_for_masks, require_same_run, resolve
from boxpaint.training.run import Origin, Run, RunRecord
from boxpaint.training.samples import SampleSheet


@out_of_memory_advice(
    "Lower --size, or --set batch_size or generator.width (in another --out, once a run has saved)."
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
) -> Run:
    """Train a model in the folder `out`, or resume the same run there.

    Args:
        size: `128`, `"192x128"` or `(192, 128)`. Default: the preset's.
        minutes, steps: the budget; give one at most. Default: the preset's.
        from_model: a model to fine-tune. Its classes are matched by name.
        settings: changes to the preset, such as `{"generator.width": 32}`.
    """
    run, device = Run(out), choose_device(device)
    stored = run.read_record()
    dataset = dataset if isinstance(dataset, Dataset) else read_dataset(dataset)
    if not dataset.splits.get("train") or not len(dataset.splits["train"].labels):
        raise BoxpaintError(f"the dataset has no training pictures with boxes:\n{dataset.summary()}")
    say(dataset.summary())
    dataset = with_validation(dataset)  # the same for every run, so that seeds can be compared

    source = None if from_model is None else load(from_model, "cpu")
    named = {"generator.size": size, "minutes": minutes, "steps": steps, "seed": seed}
    asked = {name: value for name, value in named.items() if value is not None} | flatten(settings or {})
    wanted = resolve(preset, asked, len(dataset.splits["train"]), device, source)
    config = stored.config if stored else wanted
    config.curriculum.check(dataset.classes)
    require_room_for_masks(dataset.splits["train"], config)
    pixels = load_pixels(dataset.splits["train"], config.generator.size)
    record = RunRecord(
        origin=Origin(preset=preset, data=data_digest(dataset, pixels.key), from_model=_digest(from_model)),
        asked={name: value for name, value in wanted.flat().items() if name in asked},
        config=wanted,
    )
    if stored:
        require_same_run(run.folder, stored, record)

    # All that can be refused comes before the folder is made.
    batches = Batches(
        dataset.splits["train"], pixels.array, config.batch_size, config.mirror, config.seed, device
    )
    first_images = torch.cat([batches[step].images for step in range(4)]) if config.colour_start else None
    objective = build_objective(config, dataset.classes, device, source, first_images)
    sheet = SampleSheet(dataset, config.generator.size)
    with locked(run.folder):
        if run.read_record() != stored:
            raise BoxpaintError(f"{run.folder}: another process has just trained here. Choose another --out.")
        state = run.read_state()
        if state:
            objective.load_state_dict(state.objective)
        clock = state.clock if state else Clock()
        run.begin(record, clock.step)
        loop = Loop(run, config, dataset, batches, objective, sheet, device, clock)
        if clock.progress < 1:
            say(_plan(preset, config, device, clock))
            try:
                loop.train()
            except (RuntimeError, MemoryError):
                if not loop.has_saved_progress():  # nothing is lost, and smaller settings may use the folder
                    run.discard()
                raise
        else:
            say(f"{run.folder} has already finished its {clock.step:,} steps.")
            if not (run.model_path.exists() and run.sheet_path(clock.step).exists()):
                loop.publish()
    if loop.clock.progress >= 1:
        say(f"Model: {run.model_path}\nSamples: {run.sheet_path(loop.clock.step)}")
    return run


def build_objective(
    config: Config,
    classes: list[str],
    device: torch.device,
    source: Model | None = None,
    first_images: Tensor | None = None,
) -> Adversarial:
    with torch.random.fork_rng(devices=[]):  # the caller's random stream is left as it was
        torch.default_generator.manual_seed(derive_seed(config.seed, "weights"))
        generator = Generator(config.generator, len(classes))
        discriminator = config.discriminator.build(config.generator.size, len(classes))
    if source is not None:
        inherit(generator, classes, source)
    elif first_images is not None:
        start_at_colours(generator, first_images.cpu())
    return Adversarial(generator.to(device), discriminator.to(device), config.objective)


def _digest(model: StrPath | None) -> str | None:
    return None if model is None else hashlib.sha256(find_model(Path(model)).read_bytes()).hexdigest()


def _plan(preset: str, config: Config, device: torch.device, clock: Clock) -> str:
    budget = f"{config.steps:,} steps" if config.steps else f"{config.minutes:g} minutes"
    plan = f"preset {preset} at {config.generator.size} on {device} for {budget}"
    return (
        f"Resuming {plan}, from step {clock.step:,} ({clock.progress:.0%})."
        if clock.step
        else f"Training {plan}."
    )
