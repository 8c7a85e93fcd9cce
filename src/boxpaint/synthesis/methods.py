"""Setting up the method of synthesis that a dataset's settings name."""

from collections.abc import Collection

import numpy as np

from boxpaint.data.dataset import Dataset
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.evaluation.probe import Probe
from boxpaint.inference.model import Model
from boxpaint.runtime.terminal import say
from boxpaint.synthesis.additions import Placer
from boxpaint.synthesis.class_plan import ClassPlan
from boxpaint.synthesis.donors import FEWEST_EXAMPLES, choose_rows, collect
from boxpaint.synthesis.edited_pictures import EditedPictures
from boxpaint.synthesis.journal import SynthesisSettings
from boxpaint.synthesis.orientation import can_turn
from boxpaint.synthesis.sampler import LayoutSampler
from boxpaint.synthesis.samples import Method
from boxpaint.synthesis.whole_pictures import WholePictures

_MOST_NAMED = 10


def set_up(model: Model, dataset: Dataset, settings: SynthesisSettings, probe: Probe | None) -> Method:
    """`probe` checks what the model paints."""
    split, seed = dataset.splits["train"], settings.seed
    if settings.method == "generate":
        plan = None
        if settings.favour_rare or settings.class_counts:
            usable = np.flatnonzero(np.bincount(split.labels) >= FEWEST_EXAMPLES).tolist()
            plan = _plan(dataset, settings, usable, "boxes")
        sampler = LayoutSampler(split, seed, settings.mirror, plan)
        return WholePictures(model, sampler, probe, settings.at_real_size)

    model.require_inpainting()
    rows = choose_rows(split)
    plan = _plan(dataset, settings, rows, "objects that are whole and clear of others")
    donors, turn = collect(split, rows), settings.turn
    if turn is None and (turn := settings.mirror and can_turn(donors)):
        say("The objects look alike any way up, so they are also turned. --no-turn keeps them upright.")
    placer = Placer(model, split, donors, settings.mirror, bool(turn))
    return EditedPictures(model, split, placer, plan, seed, paints=settings.method == "inpaint", probe=probe)


def _plan(dataset: Dataset, settings: SynthesisSettings, usable: Collection[int], examples: str) -> ClassPlan:
    split, classes = dataset.splits["train"], dataset.classes
    too_few = f"fewer than {FEWEST_EXAMPLES} {examples} in the training split"
    for name in settings.class_counts:
        if name not in classes:
            raise BoxpaintError(f"--class-count: {unknown_name('class', name, classes)}")
        if classes.index(name) not in usable:
            raise BoxpaintError(f"{dataset.path}: {name} has {too_few}. Label more of them.")
    if not usable:
        raise BoxpaintError(
            f"{dataset.path}: every class has {too_few}. Label more, or use --method generate alone."
        )
    left_out = [classes[label] for label in np.unique(split.labels) if label not in usable]
    if left_out and not settings.class_counts:
        more = f" and {len(left_out) - _MOST_NAMED:,} more" * (len(left_out) > _MOST_NAMED)
        say(f"Adding no {', '.join(left_out[:_MOST_NAMED])}{more}: {too_few}.")
    return ClassPlan(
        split,
        list(usable),
        settings.count,
        favour_rare=settings.favour_rare,
        counts={classes.index(name): count for name, count in sorted(settings.class_counts.items())},
        keeps_real=settings.method != "generate",
    )
