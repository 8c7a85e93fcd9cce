"""What an evaluation gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any, Literal

from PIL import Image

from boxpaint import markup
from boxpaint.drawing import contact_sheet

SCORE_PREFIXES = "fd-", "adherence-"  # of what validation logs
_PRIOR_BOXES = 10


@dataclass(frozen=True)
class Gallery:
    """Rows of pictures for the report, each with a caption."""

    title: str
    columns: list[str]
    rows: list[tuple[str, list[Image.Image]]]


@dataclass(frozen=True)
class Score:
    name: str
    value: float
    real: float | None  # what real pictures score in place of the generated ones
    better: Literal["lower", "higher"]
    network: dict[str, Any] | None = None
    counts: dict[str, int] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    gallery: Gallery | None = None
    metric: str = ""  # its name in `METRICS`, which `evaluate` fills in
    blurred: float | None = None  # what heavily blurred real pictures score, if that was asked for

    def __post_init__(self) -> None:
        for name in "value", "real":  # a metric may give scalars of NumPy or torch, which JSON cannot hold
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, float(given))


@dataclass(frozen=True)
class Evaluation:
    setup: dict[str, Any]  # the protocol, the counts, the seed and so on
    entries: list[Score]
    notes: list[str]  # what was left out, and why
    samples: Gallery

    @property
    def scores(self) -> dict[str, float]:
        return {each.name: each.value for each in self.entries}

    @property
    def real(self) -> dict[str, float | None]:
        """The real pictures' own scores: the floor or the ceiling of each."""
        return {each.name: each.real for each in self.entries}

    @property
    def details(self) -> dict[str, dict[str, Any]]:
        return {
            each.name: {"better": each.better, "network": each.network, "counts": each.counts, **each.details}
            for each in self.entries
        }

    def as_json(self) -> dict[str, Any]:
        scores: dict[str, Any] = {"scores": self.scores, "real": self.real}
        if blurred := {each.name: each.blurred for each in self.entries if each.blurred is not None}:
            scores["blurred"] = blurred
        return scores | self.setup | {"details": self.details, "notes": self.notes}

    def heading(self) -> str:
        counts = "Protocol {protocol}: {layouts:,} layouts of {split} x {samples} at {size}, seed {seed}"
        return (counts + ", {steps} steps, guidance {guidance:g}" * ("steps" in self.setup)).format_map(
            self.setup
        )

    def table(self) -> list[tuple[str, ...]]:
        return [("score", "generated", "real", "better", "network")] + [
            (
                each.name,
                number(each.value),
                number(each.real),
                each.better,
                (each.network or {}).get("source", ""),
            )
            for each in self.entries
        ]

    def worst_classes(self, count: int) -> list[list[tuple[str, ...]]]:
        """A table for each score that is given by class, unless no class falls short of real pictures."""
        tables: list[list[tuple[str, ...]]] = []
        for each in self.entries:
            if "classes" in each.details and "-filtered" not in each.name:
                rows: list[tuple[str, ...]] = []
                for name in worst_first(each.details["classes"])[:count]:
                    own = each.details["classes"][name]
                    values = number(own["score"]), number(own["real"]), f"{own['boxes']:,}"
                    rows.append((name, *values, own.get("mistaken_for") or ""))
                heading = "class", each.name, "real", "boxes", "taken for" * any(row[4] for row in rows)
                tables += [[heading, *rows]] if rows else []
        return tables

    def remarks(self) -> list[str]:
        unscored = {each.name: each.details.get("unscored") for each in self.entries}
        return self.notes + [
            f"Classes that {name} does not score ({len(classes):,}): {shorten(', '.join(classes), 300)}"
            for name, classes in unscored.items()
            if classes and "-filtered" not in name
        ]

    def __str__(self) -> str:
        tables = map(aligned, [self.table(), *self.worst_classes(5)])
        return "\n\n".join([self.heading(), *tables, "\n".join(self.remarks())]).rstrip()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        sheet = contact_sheet([tiles for _, tiles in self.samples.rows], self.samples.columns, columns=6)
        tables = map(markup.table, [self.table(), *self.worst_classes(5)])
        remarks = (markup.text("p", each) for each in self.remarks())
        return "".join([markup.text("p", self.heading()), *tables, *remarks, markup.picture(sheet)])


def worst_first(classes: dict[str, dict[str, Any]]) -> list[str]:
    """The classes that score below real pictures, by how far. A gap that rests on few boxes counts less."""

    def gap(name: str) -> float:
        own = classes[name]
        real = 1 if own["real"] is None else own["real"]
        return (real - own["score"]) * own["boxes"] / (own["boxes"] + _PRIOR_BOXES)

    return sorted((name for name in classes if gap(name) > 0), key=gap, reverse=True)


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}" if abs(value) >= 100 else f"{value:.4f}"


def aligned(rows: Sequence[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
