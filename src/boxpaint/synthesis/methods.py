"""Setting up the method of synthesis that a dataset's settings name."""

from collections.abc import Collection

import numpy as np

from boxpaint.data.dataset import Dataset
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.evaluation.probe import Probe, fit_probe
from boxpaint.inference.model import Model
from boxpaint.runtime.terminal import say
from boxpaint.synthesis.class_plan import ClassPlan
from boxpaint.synthesis.donors import FEWEST_EXAMPLES, choose_rows, collect
from boxpaint.synthesis.edited_pictures import EditedPictures
from boxpaint.synthesis.generated_pictures import GeneratedPictures
from boxpaint.synthesis.journal import SynthesisSettings
from boxpaint.synthesis.made import Method
from boxpaint.synthesis.orientation import can_turn
from boxpaint.synthesis.placer import Placer
from boxpaint.synthesis.sampler import LayoutSampler

_MOST_NAMED = 10


def set_up(model: Model, dataset: Dataset, settings: SynthesisSettings) -> tuple[Method, Probe | None]:
    """The method, and the adherence probe if the settings need it."""
    split, seed = dataset.splits["train"], settings.seed
    rows, plan = {}, None
    if settings.method != "generate":
        rows = choose_rows(split)
        plan = _plan(dataset, settings, rows, "objects that are whole and clear of others")
    elif settings.favour_rare or settings.class_counts:
        usable = np.flatnonzero(np.bincount(split.labels) >= FEWEST_EXAMPLES).tolist()
        plan = _plan(dataset, settings, usable, "boxes")
    probe = fit_probe(dataset, model.size, model.device) if settings.check or settings.min_adherence else None
    checker = probe if settings.check else None
    if settings.method == "generate":
        sampler = LayoutSampler(split, seed, settings.mirror, plan)
        return GeneratedPictures(model, sampler, checker, settings.at_real_size), probe

    assert plan is not None
    donors, turn = collect(split, rows), settings.turn
    if turn is None and (turn := settings.mirror and can_turn(donors)):
        say("The objects look alike any way up, so they are also turned. --no-turn keeps them upright.")
    placer = Placer(model, split, donors, settings.mirror, bool(turn))
    return EditedPictures(
        model, split, placer, plan, seed, paints=settings.method == "inpaint", probe=checker
    ), probe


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
