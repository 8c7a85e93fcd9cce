"""The sheet that shows a run's progress, and the example layouts that its model carries."""

from collections import defaultdict
from itertools import chain, islice, zip_longest

import numpy as np
from PIL import Image

from boxpaint.data.dataset import Dataset
from boxpaint.data.images import open_rgb
from boxpaint.data.split import Split
from boxpaint.data.transforms import Transform, jittered
from boxpaint.drawing import as_tile, contact_sheet, draw_layout, stacked
from boxpaint.formats.records import Record
from boxpaint.inference.model import Model
from boxpaint.layout import Box, Layout, Object
from boxpaint.models.base import FamilySettings

_LAYOUTS, _FULL_SIZE_LAYOUTS = 12, 4
_CLOSE_UPS, _CLOSE_UP_SIDE = 15, 116


class SampleSheet:
    """The same layouts and seeds at every save. They are validation layouts, where there are any."""

    def __init__(self, dataset: Dataset, settings: FamilySettings) -> None:
        split, self._classes = dataset.splits.get("val") or dataset.splits["train"], dataset.classes
        self._is_full_size = settings.capabilities.inpainting and settings.capabilities.any_size
        records = _spread_over(split, _FULL_SIZE_LAYOUTS if self._is_full_size else _LAYOUTS)
        self.layouts = [record.layout for record in records]
        sizes = [
            settings.size_for(record.size) if self._is_full_size else settings.size for record in records
        ]
        self._real = [
            Transform(size).picture(open_rgb(record.path, record.levels, max(size)))
            for record, size in zip(records, sizes, strict=True)
        ]

    def draw(self, model: Model) -> Image.Image:
        if self._is_full_size:
            return self._draw_full_size(model)
        groups = [
            (draw_layout(layout, self._classes, real.size), as_tile(painted), as_tile(real))
            for layout, painted, real in zip(
                self.layouts, model.generate(self.layouts), self._real, strict=True
            )
        ]
        return contact_sheet(groups, ["layout", "generated", "real"], columns=9)

    def _draw_full_size(self, model: Model) -> Image.Image:
        """Whole pictures, and under them some objects of each class enlarged."""
        groups, close_ups = [], defaultdict(list)
        for seed, (layout, real) in enumerate(zip(self.layouts, self._real, strict=True)):
            boxes = [each.box for each in layout.objects]
            (painted,) = model.generate([layout], seed, size=real.size)
            group = real, painted, model.inpaint(real, layout, boxes, seed)
            groups.append(list(map(as_tile, group)))
            for each in layout.objects:
                close_ups[each.label].append((group, each.box))
        in_turn = islice(filter(None, chain.from_iterable(zip_longest(*close_ups.values()))), _CLOSE_UPS)
        enlarged = [[_close_up(picture, box) for picture in group] for group, box in in_turn]
        whole = contact_sheet(
            groups, ["real", "from the layout alone", "real, with its objects repainted"], 3
        )
        if not enlarged:
            return whole
        return stacked(whole, contact_sheet(enlarged, columns=whole.width // (_CLOSE_UP_SIDE + 8)))


def _close_up(picture: Image.Image, box: Box) -> Image.Image:
    corners = np.reshape(box, (2, 2)) * picture.size
    half = min(0.6 * np.ptp(corners, axis=0).max() + 4, min(picture.size) / 2)
    centre = corners.mean(0).clip(half, np.subtract(picture.size, half))
    x0, y0, x1, y1 = (np.concatenate([centre - half, centre + half]) / (picture.size * 2)).clip(0, 1)
    side = _CLOSE_UP_SIDE, _CLOSE_UP_SIDE
    return Transform(side, (x0, y0, x1, y1), resample=Image.Resampling.BICUBIC).picture(picture)


def example_layouts(train: Split) -> list[Layout]:
    """Training layouts with their boxes jittered, so that a shared model gives no validation labels away."""
    random, layouts = np.random.default_rng(0), []
    for record in _spread_over(train.where(np.diff(train.offsets) > 0)):
        objects = record.layout.objects
        pairs = zip(objects, jittered(np.array([each.box for each in objects]), random).tolist(), strict=True)
        layouts.append(Layout(objects=[Object(label=each.label, box=box) for each, box in pairs]))
    return layouts


def _spread_over(split: Split, count: int = _LAYOUTS) -> list[Record]:
    return [split[int(index)] for index in np.unique(np.linspace(0, len(split) - 1, count, dtype=int))]
