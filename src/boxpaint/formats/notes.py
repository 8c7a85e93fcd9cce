"""The account of everything that reading a dataset repaired, assumed or left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

ENCLOSED = "polygons and other shapes, replaced by their enclosing boxes"
NO_INSIDE = "points, lines and other marks that enclose nothing, dropped"
ROTATED = "rotated boxes, replaced by their upright enclosing boxes"


@dataclass
class Note:
    reason: str
    count: int
    example: str  # the first file, or class, that it applied to

    def __str__(self) -> str:
        return f"{self.reason}: {self.count:,} ({'such as ' if self.count > 1 else ''}{self.example})"


class Notes(dict[str, Note]):
    """One note a reason."""

    def add(self, reason: str, example: object, count: int = 1) -> None:
        if count:
            self.setdefault(reason, Note(reason, 0, str(example))).count += count

    def add_each(self, reason: str, files: Sequence[str], indices: NDArray[np.intp]) -> None:
        """Count one case for each index into `files`."""
        if len(indices):
            self.add(reason, files[indices[0]], len(indices))
