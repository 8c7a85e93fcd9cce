"""Which pictures are scored: never, unless asked for, those that a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from boxpaint.data.dataset import Dataset
from boxpaint.data.holdout import held_out_by, with_validation, without_copies
from boxpaint.data.named_layouts import choose_split
from boxpaint.errors import BoxpaintError
from boxpaint.inference.model import Model
from boxpaint.runtime.terminal import say


class ScoredSplit(NamedTuple):
    dataset: Dataset  # split as training saw it
    name: str
    listed_name: str  # of the split that holds these pictures as they were read; seeds come from their places


def scored_split(read: Dataset, name: str | None, models: Sequence[Model]) -> ScoredSplit:
    """The split `name`, by default "val". Where the dataset has none, it is what all `models` held out."""
    if "train" not in read.splits:
        dataset = without_copies(read)
    else:
        recorded = [set(each) for model in models if (each := held_out_by(model, read))]
        held_out = set.intersection(*recorded) if recorded else None
        if held_out == set() and name is None:
            raise BoxpaintError(
                f"{read.path}: each of its pictures was trained on by one of the models. Use other pictures, "
                "or give --split train."
            )
        wants_held_out = recorded and name in (None, "val")
        if read.stated_split and name in (None, read.stated_split) and not wants_held_out:
            if recorded:
                say("The model was trained on most of these pictures. Leave out --split to score the others.")
            dataset = replace(read, splits={read.stated_split: read.splits["train"]})
        else:
            dataset = with_validation(read, held_out)
    name = choose_split(dataset, name)
    first = dataset.splits[name].files[0]
    return ScoredSplit(dataset, name, next(key for key, each in read.splits.items() if first in each.files))
