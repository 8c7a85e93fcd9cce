"""The layouts that the editor offers to start from."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from boxpaint.inference.latents import with_seeds
from boxpaint.inference.model import Model
from boxpaint.layout import Layout, Object

MOST_STARTS = 240
_MADE_UP = 6
_PLACES = ((0.3, 0.32), (0.7, 0.42), (0.42, 0.73))  # centres that leave room for three boxes


def most_objects(model: Model) -> int:
    """The editor's limit. Each object costs a few planes of the picture's size."""
    return min(300, 2**26 // (model.size.width * model.size.height))


def starting_layouts(model: Model, given: Mapping[str, Layout]) -> dict[str, Layout]:
    """Those of `given` that can be edited, or else of the model's examples, or else a few made up."""
    examples = {f"Example {number}": layout for number, layout in enumerate(model.examples, 1)}
    limit = most_objects(model)
    return _editable(given, limit) or _editable(examples, limit) or _editable(_made_up(model.classes), limit)


def _editable(layouts: Mapping[str, Layout], limit: int) -> dict[str, Layout]:
    """With the seeds that `boxpaint generate` would give them."""
    seeded = (
        (name, with_seeds(layout, 0, position))
        for position, (name, layout) in enumerate(layouts.items())
        if 0 < len(layout.objects) <= limit
    )
    return dict(islice(seeded, MOST_STARTS))


def _made_up(classes: Sequence[str]) -> dict[str, Layout]:
    random, layouts = np.random.default_rng(0), {}
    for number in range(1, _MADE_UP + 1):
        objects = []
        for label, place in zip(np.resize(random.permutation(len(classes)), 3), _PLACES, strict=True):
            centre, half = place + random.uniform(-0.08, 0.08, 2), random.uniform(0.11, 0.17)
            box = np.concatenate([centre - half, centre + half]).round(3)
            objects.append(Object(label=classes[int(label)], box=box.tolist()))
        layouts[f"Sketch {number}"] = Layout(objects=objects)
    return layouts
