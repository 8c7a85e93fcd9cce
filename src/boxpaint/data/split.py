"""The pictures of one split, held in columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import overload

import numpy as np
from numpy.typing import NDArray

from boxpaint.formats.records import Levels, Record
from boxpaint.layout import Layout, Object


@dataclass(frozen=True, eq=False, repr=False)
class Split(Sequence[Record]):
    """P pictures with N boxes. Picture `i` has the boxes from `offsets[i]` up to `offsets[i + 1]`."""

    files: list[str]  # [P]
    sizes: NDArray[np.intp]  # [P, 2] upright width and height
    offsets: NDArray[np.intp]  # [P + 1]
    boxes: NDArray[np.float64]  # [N, 4] x0, y0, x1, y1 in fractions
    labels: NDArray[np.intp]  # [N] index into classes
    classes: list[str]
    objects_shown: int | None = None  # a benchmark's rule: of a picture's objects, draw at most this many
    levels: Levels | None = None  # the dataset's one scale, for `open_rgb`; None if all pictures are 8-bit

    @cached_property
    def paths(self) -> list[Path]:
        return list(map(Path, self.files))

    def __len__(self) -> int:
        return len(self.files)

    def __repr__(self) -> str:
        return f"<Split of {len(self):,} pictures and {len(self.boxes):,} boxes>"

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        index = range(len(self))[index]
        own = self.shown(index)
        objects = [
            Object(label=self.classes[label], box=box)
            for label, box in zip(self.labels[own].tolist(), self.boxes[own].tolist(), strict=True)
        ]
        width, height = self.sizes[index].tolist()
        return Record(Path(self.files[index]), Layout(objects=objects), (width, height), self.levels)

    def shown(self, index: int, seed: int = 0) -> NDArray[np.intp]:
        """A picture's rows of `boxes` and `labels`: all of them, or `objects_shown` drawn by the seed."""
        rows = np.arange(self.offsets[index], self.offsets[index + 1])
        if self.objects_shown is None or len(rows) <= self.objects_shown:
            return rows
        return np.sort(np.random.default_rng((seed, index)).choice(rows, self.objects_shown, replace=False))

    def where(self, keep: NDArray[np.bool_]) -> "Split":
        """The pictures for which `keep` [P] is true."""
        counts = np.diff(self.offsets)
        own = np.repeat(keep, counts)
        return replace(
            self,
            files=list(compress(self.files, keep)),
            sizes=self.sizes[keep],
            offsets=np.concatenate([[0], np.cumsum(counts[keep])]),
            boxes=self.boxes[own],
            labels=self.labels[own],
        )
