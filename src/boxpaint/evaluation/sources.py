"""Where the scored pictures come from: a model that paints them, or a folder of anyone's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from boxpaint.data.images import DamagedPictureError, open_rgb, read_header
from boxpaint.data.pixels import each_picture
from boxpaint.data.split import Split
from boxpaint.data.transforms import Transform
from boxpaint.errors import BoxpaintError
from boxpaint.formats.names import portable_stem
from boxpaint.formats.records import Record
from boxpaint.formats.tree import PICTURE_SUFFIXES, Tree
from boxpaint.inference.file import MODEL_NAME
from boxpaint.inference.latents import Latents, with_seeds
from boxpaint.inference.model import Model, load
from boxpaint.inference.variation import variation
from boxpaint.runtime.devices import DeviceLike
from boxpaint.runtime.files import StrPath
from boxpaint.runtime.terminal import progress
from boxpaint.size import Size, parse_size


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
        layouts, shapes = [each.layout for each in records], [each.size for each in records]
        firsts = [with_seeds(each, self._seed, at) for each, at in zip(layouts, positions, strict=True)]
        with progress("Painting", len(layouts) * samples) as bar:
            for sample in range(samples):
                seeded = [variation(each, first, sample) for each, first in zip(layouts, firsts, strict=True)]
                for picture in self.model.paint(seeded, latents=self._latents, masks=masks, shapes=shapes):
                    if picture.adapted_masks is not None:
                        background = self.model.capabilities.background
                        self.entropies.append(mask_entropy(picture.adapted_masks, background))
                    yield picture.image
                    bar.advance()


def mask_entropy(shares: NDArray[np.float32], background: bool) -> float:
    """The pixel mean of -sum m ln m for shares [O, H, W]. A background layer has what objects leave."""
    layers = torch.from_numpy(shares)
    if background:
        layers = torch.cat([layers, (1 - layers.sum(0, keepdim=True)).clamp(min=0)])
    return float(torch.special.entr(layers).sum(0).mean())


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


def _readings(stem: str) -> Iterator[tuple[str, int]]:
    """The name and sample that a stem could stand for. A bare name comes before sample 0."""
    yield stem, -1
    if parts := re.fullmatch(r"(.+)_([0-9]{1,6})", stem):
        yield parts[1], int(parts[2])
