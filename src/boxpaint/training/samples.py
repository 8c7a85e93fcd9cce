"""The sheet that shows a run's progress, and the example layouts that its model carries."""

import numpy as np
from PIL import Image

from boxpaint.data.dataset import Dataset
from boxpaint.data.images import open_rgb
from boxpaint.data.split import Split
from boxpaint.data.transforms import Transform, jittered
from boxpaint.drawing import as_tile, contact_sheet, draw_layout
from boxpaint.formats.records import Record
from boxpaint.inference.model import Model
from boxpaint.layout import Layout, Object
from boxpaint.size import Size

_LAYOUTS = 12


class SampleSheet:
    """The same layouts and seeds at every save. They are validation layouts, where there are any."""

    def __init__(self, dataset: Dataset, size: Size) -> None:
        records = _spread_over(dataset.splits.get("val") or dataset.splits["train"])
        self.layouts = [record.layout for record in records]
        self._drawn = [draw_layout(layout, dataset.classes, size) for layout in self.layouts]
        self._real = [
            as_tile(Transform(size).picture(open_rgb(record.path, record.levels))) for record in records
        ]

    def draw(self, model: Model) -> Image.Image:
        painted = map(as_tile, model.generate(self.layouts))
        groups = list(zip(self._drawn, painted, self._real, strict=True))
        return contact_sheet(groups, ["layout", "generated", "real"], columns=9)


def example_layouts(train: Split) -> list[Layout]:
    """Training layouts with their boxes jittered, so that a shared model gives no validation labels away."""
    random, layouts = np.random.default_rng(0), []
    for record in _spread_over(train.where(np.diff(train.offsets) > 0)):
        objects = record.layout.objects
        pairs = zip(objects, jittered(np.array([each.box for each in objects]), random).tolist(), strict=True)
        layouts.append(Layout(objects=[Object(label=each.label, box=box) for each, box in pairs]))
    return layouts


def _spread_over(split: Split) -> list[Record]:
    return [split[int(index)] for index in np.unique(np.linspace(0, len(split) - 1, _LAYOUTS, dtype=int))]
