"""The sheet that shows a run's progress: the same layouts and seeds at every save."""

import numpy as np
from PIL import Image

from boxpaint.data.dataset import Dataset
from boxpaint.data.images import open_rgb
from boxpaint.drawing import as_tile, contact_sheet, draw_layout
from boxpaint.inference.model import Model
from boxpaint.size import Size

_LAYOUTS = 12


class SampleSheet:
    """Layouts come from the validation split where there is one, so the model has not trained on them."""

    def __init__(self, dataset: Dataset, size: Size) -> None:
        split = dataset.splits.get("val") or dataset.splits["train"]
        records = [
            split[int(index)] for index in np.unique(np.linspace(0, len(split) - 1, _LAYOUTS, dtype=int))
        ]
        self.layouts = [record.layout for record in records]
        self._drawn = [draw_layout(layout, dataset.classes, size) for layout in self.layouts]
        self._real = [
            as_tile(open_rgb(record.path).resize(size, Image.Resampling.BILINEAR)) for record in records
        ]

    def draw(self, model: Model) -> Image.Image:
        painted = map(as_tile, model.generate(self.layouts))
        groups = list(zip(self._drawn, painted, self._real, strict=True))
        return contact_sheet(groups, ["layout", "generated", "real"], columns=9)
