"""The layouts and photographs that the editor offers to start from."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from boxpaint.editor.photos import MOST_PHOTO_PIXELS, Photos
from boxpaint.editor.schemas import Start
from boxpaint.formats.records import Record
from boxpaint.inference.file import BUNDLED, find_model
from boxpaint.inference.latents import with_seeds
from boxpaint.inference.model import Model
from boxpaint.layout import Layout, Object

Source = Layout | Record  # a layout to paint whole, or a photograph to paint into

MOST_STARTS = 240
_MADE_UP = 6
_PLACES = ((0.3, 0.32), (0.7, 0.42), (0.42, 0.73))  # centres that leave room for three boxes


def most_objects(model: Model) -> int:
    """The editor's limit. Each object costs a few planes of the picture's size."""
    return min(300, 2**26 // (model.size.width * model.size.height))


def can_start_from(model: Model, source: Source) -> bool:
    """A photograph may be empty, since there is still something to see."""
    if isinstance(source, Layout):
        return 0 < len(source.objects) <= most_objects(model) and not source.erase
    return len(source.layout.objects) <= most_objects(model) and math.prod(source.size) <= MOST_PHOTO_PIXELS


def describe_limits(model: Model) -> str:
    """What `can_start_from` asks for, as a message."""
    return (
        f"The editor starts from layouts with 1 to {most_objects(model)} objects that erase nothing, "
        f"and photographs of up to {MOST_PHOTO_PIXELS:,} pixels."
    )


def bundled_photos(model: Path) -> Path | None:
    """The dataset of photographs that comes with a bundled model."""
    folder = find_model(model).with_name("photos")
    return folder if folder.is_relative_to(BUNDLED) and folder.is_dir() else None


def list_starts(model: Model, given: Mapping[str, Source], photos: Photos) -> list[Start]:
    """Those of `given` that can be edited, or else of the model's examples, or else a few made up.

    Args:
        model: The model to edit with.
        given: Layouts and photographs by name. The model's examples follow the photographs.
        photos: Where the photographs among them are made available.

    Returns:
        At least one start. Layouts have the seeds that `boxpaint generate` would give them.
    """

    def editable(sources: Mapping[str, Source]) -> list[Start]:
        starts = (
            Start(name=name, layout=with_seeds(source, 0, position))
            if isinstance(source, Layout)
            else Start(name=name, layout=source.layout, photo=photos.offer(source))
            for position, (name, source) in enumerate(sources.items())
            if can_start_from(model, source)
        )
        return list(islice(starts, MOST_STARTS))

    starts = editable(given)
    if all(start.photo for start in starts):
        starts += editable({f"Example {number}": each for number, each in enumerate(model.examples, 1)})
    return starts or editable(_made_up(model.classes))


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
