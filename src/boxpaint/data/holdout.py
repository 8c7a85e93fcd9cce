"""Holding pictures out for validation, where a dataset has no such split."""

from dataclasses import replace

import numpy as np

from boxpaint.data.dataset import Dataset
from boxpaint.errors import BoxpaintError
from boxpaint.formats.splits import SPLITS
from boxpaint.runtime import terminal
from boxpaint.runtime.seeds import derive_seed

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 5_000


def with_validation(dataset: Dataset, seed: int = 0) -> Dataset:
    """Hold a tenth of "train" out as "val", unless there is one or too little to spare any.

    Training, scoring and synthesis all take the default seed, so that they hold out the same pictures.
    """
    if "train" not in dataset.splits:
        raise BoxpaintError(
            f"{dataset.path}: has no training split, only {' and '.join(dataset.splits)}. Add one."
        )
    train = dataset.splits["train"]
    count = min(int(len(train) * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    if "val" in dataset.splits or not count:
        return dataset
    order = np.random.default_rng(derive_seed(seed, "validation")).permutation(len(train))
    # One picture of every class stays, or the model would have a class that it never saw.
    owners = np.repeat(np.arange(len(train)), np.diff(train.offsets))
    needed = owners[np.unique(train.labels, return_index=True)[1]]
    held = np.zeros(len(train), bool)
    held[order[~np.isin(order, needed)][:count]] = True
    if not held.any():
        return dataset
    terminal.say(f"There is no validation split: holding out {held.sum():,} of {len(train):,} pictures.")
    splits = dataset.splits | {"train": train.where(~held), "val": train.where(held)}
    return replace(dataset, splits={name: splits[name] for name in SPLITS if name in splits})
