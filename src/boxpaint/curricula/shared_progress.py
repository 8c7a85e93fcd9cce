"""Progress that a DataLoader's workers can read."""

import torch

from boxpaint.errors import BoxpaintError


class SharedProgress:
    """The share of training done, in shared memory. Keep one on a dataset, and set `value` in the loop.

    Each worker has its own copy of the dataset, so a plain attribute would never change for a persistent one.
    """

    def __init__(self) -> None:
        self._cell = torch.zeros((), dtype=torch.float64).share_memory_()

    @property
    def value(self) -> float:
        return self._cell.item()

    @value.setter
    def value(self, progress: float) -> None:
        if not progress >= 0:
            raise BoxpaintError(f"progress is {progress}; give the share of training done, from 0 to 1.")
        self._cell.fill_(progress)

    def __setstate__(self, state: dict[str, torch.Tensor]) -> None:
        self._cell = state["_cell"].share_memory_()  # a deep copy has left shared memory; a worker's has not
