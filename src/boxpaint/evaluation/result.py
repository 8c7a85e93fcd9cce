"""What an evaluation gives back."""

from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any, Literal

from PIL import Image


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
    network: dict[str, Any] | None
    counts: dict[str, int]
    details: dict[str, Any] = field(default_factory=dict)
    gallery: Gallery | None = None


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
        scores = {"scores": self.scores, "real": self.real}
        return scores | self.setup | {"details": self.details, "notes": self.notes}

    def heading(self) -> str:
        return (
            "Protocol {protocol}: {layouts:,} layouts of {split} x {samples} at {size}, seed {seed}"
        ).format_map(self.setup)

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
        """A table for each score that is given by class. The worst fall furthest short of real pictures."""
        tables: list[list[tuple[str, ...]]] = []
        for each in self.entries:
            if "classes" in each.details and "-filtered" not in each.name:
                ranked = sorted(each.details["classes"].items(), key=lambda item: shortfall(item[1]))
                rows = [
                    (name, number(own["score"]), number(own["real"]), own.get("mistaken_for") or "")
                    for name, own in ranked[:count]
                ]
                heading = "class", each.name, "real", "taken for" * any(row[3] for row in rows)
                tables.append([heading, *rows])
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


def shortfall(class_details: dict[str, Any]) -> float:
    return class_details["score"] - (class_details["real"] or 0)


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}" if abs(value) >= 100 else f"{value:.4f}"


def aligned(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
