"""What every method of synthesis makes: a labelled picture, and the real ones that it came from."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxpaint.data.split import Split
from boxpaint.data.transforms import Boxes
from boxpaint.layout import Layout, Object
from boxpaint.runtime.terminal import printable


@dataclass(frozen=True)
class SourcePicture:
    picture: str  # relative to the folder that holds all of the split's
    mirrored: bool
    turns: int | None = None  # quarters, anticlockwise, before mirroring


class Made(NamedTuple):
    image: Image.Image
    layout: Layout  # the real objects, then the new ones
    origins: list[SourcePicture]
    new: int  # how many objects are new
    failed: int = 0  # more were painted, and taken out again
    as_jpeg: bool = False  # it is built on a JPEG


class Method(Protocol):
    chunk: int  # samples made together; always the same ones, so that resuming changes no pixel

    def make(self, first: int) -> list[Made]:
        """A chunk of samples from number `first` on. It depends on the seed and that number alone."""


class SourceNames:
    def __init__(self, split: Split) -> None:
        self._files, self._home = split.files, os.path.commonpath({str(path.parent) for path in split.paths})

    def __getitem__(self, index: int) -> str:
        return printable(Path(self._files[index]).relative_to(self._home).as_posix())


def as_layout(boxes: Boxes, labels: NDArray[np.intp], classes: list[str]) -> Layout:
    pairs = zip(labels.tolist(), boxes.tolist(), strict=True)
    return Layout(objects=[Object(label=classes[label], box=box) for label, box in pairs])
