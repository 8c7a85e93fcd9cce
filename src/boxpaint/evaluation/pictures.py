"""Sets of pictures with their layouts, read from the disk one at a time, and their crops."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from boxpaint.data.pixels import load_pixels
from boxpaint.data.split import Split
from boxpaint.data.transforms import Transform
from boxpaint.layout import Box, Layout
from boxpaint.runtime.cache import writing_cache
from boxpaint.runtime.files import written_aside
from boxpaint.size import Size

Crop = Callable[[Image.Image, Box, int], Image.Image]  # a picture, a box and a side -> that square


class BoxTable(NamedTuple):
    """N boxes, in the order of their pictures."""

    owners: NDArray[np.intp]  # [N] index of the picture
    boxes: NDArray[np.float64]  # [N, 4]
    labels: NDArray[np.intp]  # [N] index into the dataset's classes

    @classmethod
    def of(cls, layouts: Sequence[Layout], classes: Sequence[str]) -> Self:
        index = {name: at for at, name in enumerate(classes)}
        objects = [each for layout in layouts for each in layout.objects]
        return cls(
            np.repeat(np.arange(len(layouts)), [len(layout.objects) for layout in layouts]),
            np.array([each.box for each in objects]).reshape(-1, 4),
            np.array([index.get(each.label, -1) for each in objects], np.intp),
        )

    @classmethod
    def of_split(cls, split: Split) -> Self:
        return cls(np.repeat(np.arange(len(split)), np.diff(split.offsets)), split.boxes, split.labels)

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)(self.owners[rows], self.boxes[rows], self.labels[rows])

    def at_most(self, per_class: int) -> Self:
        """A fixed draw of each class's objects."""
        order = np.random.default_rng(0).permutation(len(self.labels))
        order = order[np.argsort(self.labels[order], kind="stable")]
        ranks = np.arange(len(order)) - np.searchsorted(self.labels[order], self.labels[order])
        return self.take(np.sort(order[ranks < per_class]))


@dataclass(frozen=True, eq=False)
class Pictures:
    """Rows of a file of raw RGB. Plain reads, as a memory map would come to hold the whole file."""

    title: str
    file: Path  # named by its content, or else in a folder of its own
    size: Size
    rows: NDArray[np.intp]
    layouts: Sequence[Layout]
    classes: Sequence[str]

    @classmethod
    def of_split(cls, title: str, split: Split, size: Size, rows: NDArray[np.intp] | None = None) -> Self:
        """Real pictures, squashed to `size` as they are for training. All are decoded, whatever `rows`."""
        file = Path(cast(Any, load_pixels(split, size).array).filename)
        rows = np.arange(len(split)) if rows is None else rows
        return cls(title, file, size, rows, [split[at].layout for at in rows.tolist()], split.classes)

    def like(self, title: str, file: Path, images: Iterable[Image.Image], samples: int = 1) -> Self:
        """Store other pictures of the same layouts, squashed alike: every first sample, then every second."""
        with writing_cache("scratch"), written_aside(file, sync=False) as aside, aside.open("wb") as out:
            out.writelines(Transform(self.size).picture(image).tobytes() for image in images)
        layouts = [*self.layouts] * samples
        return replace(self, title=title, file=file, rows=np.arange(len(layouts)), layouts=layouts)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Image.Image:
        length = 3 * self.size.width * self.size.height
        content = np.fromfile(self.file, np.uint8, length, offset=int(self.rows[index]) * length)
        return Image.frombytes("RGB", self.size, content.tobytes())

    def __iter__(self) -> Iterator[Image.Image]:
        return map(self.__getitem__, range(len(self)))

    def take(self, indices: ArrayLike) -> Self:
        indices = np.asarray(indices, np.intp)
        return replace(self, rows=self.rows[indices], layouts=[self.layouts[at] for at in indices])

    @cached_property
    def objects(self) -> BoxTable:
        return BoxTable.of(self.layouts, self.classes)

    @property
    def key(self) -> str:
        return f"{self.file.stem} {hashlib.sha256(self.rows.tobytes()).hexdigest()}"


def exact_crop(image: Image.Image, box: Box, side: int) -> Image.Image:
    """The box's edges are not rounded, which would move a small box by much."""
    return Transform((side, side), box, resample=Image.Resampling.BICUBIC).picture(image)


def whole_pixel_crop(image: Image.Image, box: Box, side: int) -> Image.Image:
    """As LAMA's authors crop: each edge is truncated, and no pixel outside the box has any effect."""
    x0, y0, x1, y1 = (int(edge * length + 1e-6) for edge, length in zip(box, image.size * 2, strict=True))
    return exact_crop(image.crop((x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))), (0, 0, 1, 1), side)


def crops(
    images: Pictures | Sequence[Image.Image], objects: BoxTable, side: int, crop: Crop = exact_crop
) -> Iterator[Image.Image]:
    """A square for each box. Each picture is read once."""
    for owner, rows in groupby(range(len(objects.owners)), objects.owners.__getitem__):
        image = images[int(owner)]
        for row in rows:
            yield crop(image, tuple(objects.boxes[row].tolist()), side)


def some_of(split: Split, count: int | None, among: NDArray[np.bool_] | None = None) -> Split:
    """At most `count` of a split's pictures, in their order, and the same ones whatever the seed."""
    order = np.random.default_rng(0).permutation(len(split))
    keep = np.zeros(len(split), bool)
    keep[(order if among is None else order[among[order]])[:count]] = True
    return split.where(keep)
