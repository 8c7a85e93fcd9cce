"""The benchmarks of the layout-to-image papers: which pictures and boxes of a public dataset count."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from boxpaint.data.benchmarks import coco_stuff, visual_genome
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.formats.labels import Labels
from boxpaint.formats.notes import Notes
from boxpaint.formats.tree import Tree


@dataclass(frozen=True)
class Published:
    """How many pictures a split has in the papers."""

    pictures: int
    is_rounded: bool = False

    def compare(self, found: int, is_full: bool) -> str:
        figure = f"{'about ' if self.is_rounded else ''}{self.pictures:,}"
        if not is_full:
            return f"{found:,} pictures from a part of the data; the whole gives {figure}"
        if abs(found - self.pictures) <= (500 if self.is_rounded else 0):
            return f"{found:,} pictures, which agrees with the published {figure}"
        return f"{found:,} pictures, which DIFFERS from the published {figure}: scores are not comparable"


@dataclass(frozen=True)
class Benchmark:
    # Gives the labels that pass the rules, and the splits whose source files are whole.
    read: Callable[[Tree, Notes], tuple[Labels, set[str]]]
    published: dict[str, Published]
    objects_shown: int | None = None


BENCHMARKS = {
    "coco-stuff": Benchmark(coco_stuff.read, {"train": Published(74_000, True), "val": Published(3_097)}),
    "coco-stuff-25k": Benchmark(
        partial(coco_stuff.read, challenge_only=True),
        {"train": Published(25_000, True), "val": Published(3_097)},
    ),
    "visual-genome": Benchmark(
        visual_genome.read,
        {"train": Published(62_565), "val": Published(5_062), "test": Published(5_096)},
        objects_shown=10,
    ),
}


def benchmark_named(name: str) -> Benchmark:
    if name not in BENCHMARKS:
        raise BoxpaintError(unknown_name("benchmark", name, BENCHMARKS))
    return BENCHMARKS[name]
