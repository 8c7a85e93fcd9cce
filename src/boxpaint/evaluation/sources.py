"""Where the scored pictures come from: a model or a function that paints them, or a folder of anyone's."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from boxpaint.data.images import DamagedPictureError, as_upright_rgb, open_rgb, read_header
from boxpaint.data.pixels import each_picture
from boxpaint.data.split import Split
from boxpaint.data.transforms import Transform
from boxpaint.errors import BoxpaintError
from boxpaint.formats.names import portable_stem
from boxpaint.formats.records import Record
from boxpaint.formats.tree import PICTURE_SUFFIXES, Tree
from boxpaint.inference.file import MODEL_NAME
from boxpaint.inference.latents import Latents, with_seeds
from boxpaint.inference.model import Masks, Model, load
from boxpaint.inference.variation import variation
from boxpaint.layout import Layout
from boxpaint.runtime.devices import DeviceLike
from boxpaint.runtime.files import StrPath
from boxpaint.runtime.terminal import progress
from boxpaint.size import Size, parse_size

Paint = Callable[[list[Layout]], Iterable[Image.Image | NDArray[np.uint8]]]

_LAYOUTS_A_CALL = 16


def open_source(given: Model | StrPath, device: DeviceLike) -> Model | Path:
    """The model that MODEL|FOLDER stands for, or else the folder of pictures."""
    if isinstance(given, Model):
        return given
    path = Path(given).expanduser()
    return path if path.is_dir() and not (path / MODEL_NAME).exists() else load(path, device)


class ModelSource:
    """Paints just what `boxpaint generate` would with the same seed, and notes the masks' entropy."""

    def __init__(self, model: Model, seed: int, latents: Latents | None = None) -> None:
        self.model, self._seed, self._latents = model, seed, latents
        self.entropies: list[float] = []

    def paint(
        self, records: Sequence[Record], positions: Sequence[int], samples: int, masks: bool = False
    ) -> Iterator[Image.Image]:
        """Each picture has its record's shape, if the model can paint that."""
        shapes = [each.size for each in records]
        asked: Masks = "entropy" if masks else False
        with progress("Painting", len(records) * samples) as bar:
            for seeded in _seeded_samples(records, positions, samples, self._seed):
                for picture in self.model.paint(seeded, latents=self._latents, masks=asked, shapes=shapes):
                    if picture.mask_entropy is not None:
                        self.entropies.append(picture.mask_entropy)
                    yield picture.image
                    bar.advance()


class FunctionSource:
    """Gives anyone's function the layouts that a model would get, seeds and all, a few at a time."""

    def __init__(self, function: Paint, seed: int) -> None:
        self._function, self._seed = function, seed

    def paint(
        self, records: Sequence[Record], positions: Sequence[int], samples: int, masks: bool = False
    ) -> Iterator[Image.Image]:
        with progress("Painting", len(records) * samples) as bar:
            for seeded in _seeded_samples(records, positions, samples, self._seed):
                for start in range(0, len(seeded), _LAYOUTS_A_CALL):
                    yield from (pictures := self._call(seeded[start : start + _LAYOUTS_A_CALL]))
                    bar.advance(len(pictures))

    def own_size(self, record: Record) -> Size:
        (picture,) = self._call([with_seeds(record.layout, self._seed, 0)])
        try:
            return parse_size(picture.size)
        except BoxpaintError as error:
            raise BoxpaintError(f"the function's pictures have the {error} Give a size.") from error

    def _call(self, layouts: list[Layout]) -> list[Image.Image]:
        count, returned = len(layouts), self._function(layouts)
        pictures = list(islice(returned, count + 1)) if isinstance(returned, Iterable) else [returned]
        if not isinstance(returned, Iterable) or len(pictures) != count:
            raise BoxpaintError(
                f"the function was given a list of {count} layouts, and did not return as many pictures. "
                "Return a list with one for each."
            )
        return list(map(_as_picture, pictures))


def _as_picture(given: Any) -> Image.Image:
    """Floats are refused, since their range could be any of several."""
    if isinstance(given, Image.Image):
        return as_upright_rgb(given)
    if not isinstance(given, np.ndarray | torch.Tensor):
        found = type(given).__name__
    elif given.dtype in (np.uint8, torch.uint8) and given.shape[2:] == (3,):
        return Image.fromarray(given.cpu().numpy() if isinstance(given, torch.Tensor) else given)
    else:
        found = f"{given.dtype} {list(given.shape)}"
    raise BoxpaintError(
        f"the function returned {found} as a picture. Return PIL images, or uint8 arrays [H, W, 3]."
    )


def _seeded_samples(
    records: Sequence[Record], positions: Sequence[int], samples: int, seed: int
) -> Iterator[list[Layout]]:
    """For each sample, every layout with the seeds that `boxpaint generate` gives it."""
    layouts = [each.layout for each in records]
    firsts = [with_seeds(each, seed, at) for each, at in zip(layouts, positions, strict=True)]
    for sample in range(samples):
        yield [variation(each, first, sample) for each, first in zip(layouts, firsts, strict=True)]


class FolderSource:
    """Pictures paired with a split's by stem: `NAME.png`, or `NAME_K.png` for sample K."""

    def __init__(self, path: Path, split: Split) -> None:
        self.path = path
        # Where stems repeat, `boxpaint generate` puts each picture's position before its stem.
        owners = defaultdict(list)
        for position, real in enumerate(split.paths):
            stem = portable_stem(real.stem)
            for name in {real.stem, stem, f"{position:05}-{stem}"}:
                owners[name].append(split.files[position])

        files = Tree(path, with_generated=True).all_files(*PICTURE_SUFFIXES)
        readings = {file: [r for r in _readings(Path(file).stem) if r[0] in owners] for file in files}
        # With pictures `a` and `a_1` in the dataset, the rest of the folder tells which `a_1.png` shows.
        numbered = Counter(each[0][1] >= 0 for each in readings.values() if len(each) == 1)
        found: dict[str, dict[int, str]] = defaultdict(dict)
        for file, each in readings.items():
            if not each:
                continue
            name, sample = each[-1] if numbered[True] > numbered[False] else each[0]
            if len(owners[name]) > 1:
                raise BoxpaintError(
                    f"{file}: could show {' or '.join(owners[name][:2])}. Put the picture's position in its "
                    f"split before the name, as `boxpaint generate` does: 00012-{name}."
                )
            if (twin := found[owners[name][0]].setdefault(sample, file)) != file:
                raise BoxpaintError(f"{twin} and {file} are the same sample of one layout. Remove one.")
        self.samples = {real: [own[sample] for sample in sorted(own)] for real, own in found.items()}
        self.file_count = len(files)

    def commonest_size(self, split: Split) -> Size:
        headers = (read_header(self.samples[real][0])[:3] for real in split.files)
        sizes = Counter((height, width) if turn > 4 else (width, height) for width, height, turn in headers)
        try:
            return parse_size(max(sorted(sizes), key=sizes.__getitem__))
        except BoxpaintError as error:
            raise BoxpaintError(f"{self.path}: its pictures have the {error} Give a --size.") from error

    def read(self, split: Split, samples: int, size: Size) -> Iterator[Image.Image]:
        def squashed(file: str) -> Image.Image:
            return Transform(size).picture(open_rgb(file, split.levels))

        files = [self.samples[real][sample] for sample in range(samples) for real in split.files]
        for image in each_picture("Reading pictures", squashed, files):
            if isinstance(image, DamagedPictureError):
                raise image
            yield image


Source = ModelSource | FunctionSource | FolderSource


def _readings(stem: str) -> Iterator[tuple[str, int]]:
    """The name and sample that a stem could stand for. A bare name comes before sample 0."""
    yield stem, -1
    if parts := re.fullmatch(r"(.+)_([0-9]{1,6})", stem):
        yield parts[1], int(parts[2])
