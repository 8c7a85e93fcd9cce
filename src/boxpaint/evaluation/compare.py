"""Comparing runs by their logs. Runs whose settings and data agree but for the seed form one group."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray

from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.evaluation.result import SCORE_PREFIXES, aligned, number
from boxpaint.runtime.files import written_aside

_AXES = {"seconds": ("minutes", 60), "pictures": ("pictures seen", 1)}
_MOST_POINTS = 400


class Logged(Protocol):
    """What comparing needs of a `boxpaint.Run`."""

    folder: Path
    record_path: Path

    def log(self) -> list[dict[str, float]]: ...


class Curve(NamedTuple):
    x: NDArray[np.float64]
    mean: NDArray[np.float64]
    spread: NDArray[np.float64]  # the sample standard deviation; 0 for one run
    runs: int


@dataclass(frozen=True)
class Group:
    name: str
    logs: dict[Path, list[dict[str, float]]]

    def curve(self, metric: str, axis: str) -> Curve | None:
        """Runs are scored at different moments, so each is interpolated over the stretch that all cover."""
        points = [
            [(each[axis], each[metric]) for each in log if metric in each] for log in self.logs.values()
        ]
        lines = [np.array(each, float).T for each in points if each]
        if not lines:
            return None
        end = min(xs[-1] for xs, _ in lines)
        x = np.unique(np.concatenate([xs for xs, _ in lines]).clip(max(xs[0] for xs, _ in lines), end))
        if len(x) > _MOST_POINTS:
            x = np.linspace(x[0], x[-1], _MOST_POINTS)
        values = np.array([np.interp(x, *line) for line in lines])
        return Curve(x, values.mean(0), values.std(0, ddof=min(len(lines) - 1, 1)), len(lines))

    def last(self, metric: str) -> dict[str, Any] | None:
        """Over the runs' last values."""
        values = [[each[metric] for each in log if metric in each][-1:] for log in self.logs.values()]
        if not len(last := np.concatenate(values)):
            return None
        spread = float(last.std(ddof=1)) if len(last) > 1 else None
        return {"mean": float(last.mean()), "spread": spread, "runs": len(last)}

    def reached(self, axis: str) -> float:
        return float(np.mean([log[-1][axis] for log in self.logs.values()]))


@dataclass(frozen=True)
class Comparison:
    groups: list[Group]
    metrics: list[str]

    def as_json(self) -> dict[str, Any]:
        groups = [
            {"name": group.name, "runs": list(map(str, group.logs))}
            | {axis: group.reached(axis) for axis in _AXES}
            | {"last": {metric: group.last(metric) for metric in self.metrics}}
            for group in self.groups
        ]
        return {"groups": groups}

    def __str__(self) -> str:
        def cell(last: dict[str, Any] | None) -> str:
            if last is None:
                return "-"
            return number(last["mean"]) + f" +- {number(last['spread'])}" * (last["runs"] > 1)

        rows = [("runs", "seeds", "minutes", "pictures", *self.metrics)]
        for group in self.groups:
            reached = f"{group.reached('seconds') / 60:.1f}", f"{group.reached('pictures'):,.0f}"
            rows.append(
                (group.name, str(len(group.logs)), *reached, *map(cell, map(group.last, self.metrics)))
            )
        return aligned(rows)

    def plot(self, path: Path) -> None:
        """A row for each metric. A band is one standard deviation either side of the mean."""
        with rc_context({"text.parse_math": False}):  # names are text
            size = 11, 3 * len(self.metrics) + 0.8
            figure = Figure(size, layout="constrained")
            lines = {}
            panels = figure.subplots(len(self.metrics), len(_AXES), sharex="col", sharey="row", squeeze=False)
            for metric, row in zip(self.metrics, panels, strict=True):
                for (axis, (label, unit)), panel in zip(_AXES.items(), row, strict=True):
                    panel.set(xlabel=label, ylabel=metric)
                    panel.label_outer()
                    panel.grid(alpha=0.3)
                    for index, group in enumerate(self.groups):
                        if curve := group.curve(metric, axis):
                            x, mean, spread, _ = curve
                            style = "o" * (len(x) < 30) + ("-", "--", ":")[index // 10 % 3]
                            (line,) = panel.plot(x / unit, mean, style, color=f"C{index}", ms=3)
                            panel.fill_between(
                                x / unit, mean - spread, mean + spread, fc=f"C{index}", alpha=0.2
                            )
                            lines[group.name + f" ({len(group.logs)} seeds)" * (len(group.logs) > 1)] = line
            figure.legend(lines.values(), lines, loc="outside upper center", ncols=4, frameon=False)
            with written_aside(path) as aside:
                figure.savefig(aside, format=path.suffix[1:].lower(), dpi=120)


def compare_runs(runs: Sequence[Logged], metrics: Sequence[str] | None = None) -> Comparison:
    alike: dict[str, dict[Path, list[dict[str, float]]]] = defaultdict(dict)
    for run in {run.folder.resolve(): run for run in runs}.values():
        if not (log := run.log()):
            raise BoxpaintError(
                f"{run.folder}: has no log.jsonl with entries. RUN is a training run's folder."
            )
        alike[_settings(run)][run.folder] = log
    names = [_name(list(logs)) for logs in alike.values()]
    groups = [
        Group(name if Counter(names)[name] == 1 else " ".join(map(str, logs)), logs)
        for name, logs in zip(names, alike.values(), strict=True)
    ]

    logged = list(
        {name: None for group in groups for log in group.logs.values() for each in log for name in each}
    )
    metrics = [name.strip() for name in metrics or () if name.strip()]
    for name in metrics:
        if name not in logged:
            raise BoxpaintError(unknown_name("metric", name, logged))
    scores = [name for name in logged if name.startswith(SCORE_PREFIXES)]
    return Comparison(groups, metrics or scores or [name for name in logged if "loss" in name] or ["step"])


def _settings(run: Logged) -> str:
    """From the record as it is written, so that runs of any version can be compared."""
    try:
        record = json.loads(run.record_path.read_bytes())
        config = {
            name: value for name, value in record["config"].items() if name not in ("seed", "validation")
        }
        return json.dumps([record["origin"], config, record.get("earlier_budgets", [])], sort_keys=True)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise BoxpaintError(
            f"{run.record_path}: is missing or damaged. RUN is a training run's folder."
        ) from error


def _name(folders: list[Path]) -> str:
    """`blur-0` and `blur-1` are `blur-*`."""
    return os.path.commonprefix(list(map(str, folders))) + "*" * (len(folders) > 1)  # noqa: RUF071
