"""A trial's scores, and what they show."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from boxpaint import markup
from boxpaint.evaluation.metrics.average_precision import Precision
from boxpaint.evaluation.result import aligned
from boxpaint.runtime.extras import import_extra

REAL, SYNTHETIC = "real", "synthetic"
PASTED = "pasted near", "pasted to match"

_FEW_BOXES = 100


@dataclass(frozen=True, repr=False)
class Trial:
    """AP is COCO's, from 0 to 100."""

    runs: dict[str, list[Precision]]  # for each kind of training data, one for each seed
    split: str
    pictures: int  # that were scored on
    boxes: dict[str, int]  # in those, by class
    steps: int

    def ap(self, arm: str, label: str | None = None) -> list[float]:
        """For each seed: the AP of one class, or the mean over all."""
        return [100 * (each.ap if label is None else each.classes[label]) for each in self.runs[arm]]

    def gain(self, arm: str, over: str = REAL) -> float:
        return float(np.mean(self.ap(arm)) - np.mean(self.ap(over)))

    @property
    def noise(self) -> float | None:
        """A smaller difference between two means may be the seeds' doing: half of its 95% interval."""
        seeds = len(self.runs[REAL])
        if seeds < 2:
            return None
        variance = np.mean([np.var(self.ap(arm), ddof=1) for arm in self.runs])
        quantile = import_extra("scipy.special", "evaluate").stdtrit(len(self.runs) * (seeds - 1), 0.975)
        return float(quantile * math.sqrt(2 * variance / seeds))

    @property
    def verdict(self) -> str:
        if (noise := self.noise) is None:
            return "No verdict: one seed cannot tell a difference from noise. Give --seeds 3."
        gain, lead = self.gain(SYNTHETIC), min(self.gain(SYNTHETIC, arm) for arm in PASTED)
        effect = "makes no clear difference" if abs(gain) <= noise else "helps" if gain > 0 else "hurts"
        rank = "cannot be told from" if abs(lead) <= noise else "beats" if lead > 0 else "loses to"
        verdict = (
            f"The synthetic data {effect}: {gain:+.1f} AP. It {rank} the better copy-paste: {lead:+.1f} AP. "
            f"Differences under {noise:.1f} are noise."
        )
        if sum(self.boxes.values()) < _FEW_BOXES:
            verdict += " With so few boxes to score on, other pictures may give another answer."
        return verdict

    def as_json(self) -> dict[str, Any]:
        arms = {
            arm: {
                "ap": self.ap(arm),
                "ap50": [100 * each.ap50 for each in runs],
                "gain": self.gain(arm),
                "classes": {label: self.ap(arm, label) for label in self.boxes},
            }
            for arm, runs in self.runs.items()
        }
        about = {"split": self.split, "pictures": self.pictures, "boxes": self.boxes, "steps": self.steps}
        return about | {"arms": arms, "noise": self.noise, "verdict": self.verdict}

    def __str__(self) -> str:
        return f"{self._heading()}\n\n{aligned(self._rows())}\n\n{self.verdict}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return markup.text("p", self._heading()) + markup.table(self._rows()) + markup.text("p", self.verdict)

    def _heading(self) -> str:
        seeds = len(self.runs[REAL])
        spread = f"mean and (standard deviation) of {seeds} seeds" if seeds > 1 else "one seed"
        return f"AP on {self.pictures:,} real {self.split} pictures, after {self.steps:,} steps: {spread}."

    def _rows(self) -> list[tuple[str, ...]]:
        def row(name: str, boxes: int, label: str | None) -> tuple[str, ...]:
            return name, f"{boxes:,}", *(_with_spread(self.ap(arm, label)) for arm in self.runs)

        return [
            ("class", "boxes", *(arm if arm == REAL else f"+ {arm}" for arm in self.runs)),
            *(row(label, boxes, label) for label, boxes in self.boxes.items()),
            row("all", sum(self.boxes.values()), None),
            ("gain", "", *("" if arm == REAL else f"{self.gain(arm):+.1f}" for arm in self.runs)),
        ]


def _with_spread(values: list[float]) -> str:
    return f"{np.mean(values):4.1f}" + (f" ({np.std(values, ddof=1):.1f})" if len(values) > 1 else "")
