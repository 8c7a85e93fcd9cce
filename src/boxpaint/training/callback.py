"""What `train` tells a caller's own function, such as one that feeds an experiment tracker."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from boxpaint.inference.model import Model
from boxpaint.training.run import Run


@dataclass(frozen=True)
class Update:
    """An entry of the log, just after it was written."""

    run: Run
    step: int
    values: dict[str, float]  # the entry: losses, and any validation scores
    model: Model | None = None  # if this step was saved
    sheet: Path | None = None  # that save's sample pictures


Callback = Callable[[Update], object]
