"""Which classes a picture gets: evenly, so as to level the counts, or as many as the user asked for."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError

_MOST_ADDED = 20  # to a real picture, unless counts by class are asked for
_MOST_ASKED = 200


class ClassPlan:
    def __init__(
        self,
        split: Split,
        usable: Sequence[int],
        pictures: int,
        *,
        favour_rare: bool = False,
        counts: Mapping[int, int] | None = None,
        keeps_real: bool = True,
    ) -> None:
        """`usable` are the classes that may be added. `keeps_real`: a picture starts with real objects."""
        self._usable, self._pictures, self._counts = np.array(usable), pictures, counts or {}
        self.is_exact = bool(counts)
        sizes = np.diff(split.offsets).clip(max=split.objects_shown or len(split.labels))
        if keeps_real:
            most = min(2 * sizes.max(), _MOST_ADDED)
            self._sizes = np.arange((most + 1) // 2, most + 1)
        else:
            self._sizes = sizes[sizes > 0]
        real = np.bincount(split.labels, minlength=len(split.classes))[self._usable] / len(split)
        self._shares = _levelling(real * (favour_rare and keeps_real), float(self._sizes.mean()))
        self._ends = np.cumsum([0, *self._counts.values()])[1:]
        if counts and not pictures <= self._ends[-1] <= _MOST_ASKED * pictures:
            raise BoxpaintError(
                f"--class-count asks for {self._ends[-1]:,} objects in {pictures:,} pictures, and each "
                f"takes from 1 to {_MOST_ASKED}. Change it, or --count."
            )

    def labels(self, number: int, random: np.random.Generator) -> list[int]:
        """Of the objects to add to picture `number`."""
        if not self._counts:
            return list(random.choice(self._usable, random.choice(self._sizes), p=self._shares).tolist())
        # The objects are dealt out like cards, class after class.
        dealt = np.arange(number % self._pictures, self._ends[-1], self._pictures)
        return list(np.array(list(self._counts))[self._ends.searchsorted(dealt, "right")].tolist())


def _levelling(real: NDArray[np.float64], added: float) -> NDArray[np.float64]:
    """The classes' shares of `added` objects that bring the rarest up to one level."""
    level = ((added + np.sort(real).cumsum()) / np.arange(1, len(real) + 1)).min()
    missing = np.maximum(level - real, 0)
    return np.asarray(missing / missing.sum())
