"""Filling in the card of a run's model."""

import math
from importlib.metadata import version

from boxpaint.data.dataset import Dataset
from boxpaint.data.holdout import picture_digests
from boxpaint.evaluation.result import SCORE_PREFIXES
from boxpaint.inference.card import MOST_DIGESTS, Card, TrainingData
from boxpaint.inference.model import Model
from boxpaint.runtime.terminal import printable
from boxpaint.training.run import RunRecord


def card_for(record: RunRecord, dataset: Dataset, source: Model | None) -> Card:
    """As it is before the first step. It leaves out most settings, since they may name folders."""
    split, config = dataset.splits["train"], record.config
    inherited = source.card.trained_on if source and source.card else []
    data = TrainingData(
        name=printable(dataset.path.name or "."),
        format=dataset.format,
        pictures=len(split),
        boxes=len(split.boxes),
        digest=record.origin.data,
    )
    return Card(
        version=version("boxpaint"),
        preset=record.origin.preset,
        steps=0,
        batch_size=config.batch_size,
        seed=config.seed,
        curriculum=config.curriculum.name,
        data=data,
        from_model=record.origin.from_model,
        scores={},
        trained_on=sorted({*picture_digests(split), *inherited})[:MOST_DIGESTS],
    )


def record_scores(model: Model, entry: dict[str, float]) -> None:
    """Put validation's part of an entry of the log on the card of that step's model."""
    assert model.card is not None
    scores = {
        name: value
        for name, value in entry.items()
        if name.startswith(SCORE_PREFIXES) and math.isfinite(value)
    }
    model.card = model.card.model_copy(update={"scores": scores})
