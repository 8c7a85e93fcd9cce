"""What the page shows: whole pictures, the changed regions of a photograph, and thumbnails."""

import base64
import hashlib
from collections.abc import Iterator

import numpy as np
from PIL import Image

from boxpaint.drawing import Colour, data_url, distinct_colour, draw_masks
from boxpaint.editor.photos import Photos
from boxpaint.editor.schemas import InpaintRequest, KeyedRegion, Painting, PaintOptions, Scene, Transfer
from boxpaint.inference.latents import with_seeds
from boxpaint.inference.model import Model
from boxpaint.layout import Box, Layout

_THUMBNAIL_SIDE = 256
_SHADES = (1, 0.7, 0.85, 0.55)  # of a class's colour, which tell its objects' masks apart


def paint_picture(model: Model, layout: Layout, options: PaintOptions) -> Painting:
    [picture] = model.paint([layout], masks=options.masks is not None)
    planes = picture.raw_masks if options.masks == "raw" else picture.adapted_masks
    return Painting(
        layout=picture.layout,
        picture=_encoded(picture.image, options),
        masks=None if planes is None else data_url(draw_masks(planes, _mask_colours(model, layout))),
    )


def paint_regions(
    model: Model, photo: Image.Image, edit: InpaintRequest, options: Transfer
) -> Iterator[KeyedRegion]:
    """A region for each cluster of nearby boxes. Only those that the client lacks are painted.

    A region's key is a hash of all that its pixels depend on, so the server has nothing to remember.
    """
    for cluster in model.inpaint_clusters(with_seeds(edit.layout, 0, 0), photo.size):
        exact = hashlib.sha256(f"{edit.photo}{cluster.model_dump_json()}".encode()).hexdigest()[:24]
        key = f"{exact}-draft" if options.draft and exact not in edit.known else exact
        if key in edit.known:
            yield KeyedRegion(key=key)
            continue
        [((left, top), image)] = model.inpaint_regions(photo, cluster)
        box = left, top, left + image.width, top + image.height
        yield KeyedRegion(key=key, box=box, picture=_encoded(image, options))


def paint_scene(model: Model, photos: Photos, scene: Scene) -> Image.Image:
    """The pixels that `boxpaint generate` gives, with `--onto` if the scene has a photograph."""
    if scene.photo is None:
        return model.generate([scene.layout])[0]
    return model.inpaint(photos[scene.photo], scene.layout)


def paint_thumbnail(model: Model, photos: Photos, scene: Scene) -> Image.Image:
    """A small picture of the scene, or of its `focus`. On a photograph, only what shows is painted."""
    whole = paint_scene(model, photos, scene) if scene.photo is None else photos[scene.photo]
    window = _close_up(scene.focus.box if scene.focus else (0, 0, 1, 1), whole.size)
    picture = whole.crop(window)
    if scene.photo is not None:
        for cluster in model.inpaint_clusters(with_seeds(scene.layout, 0, 0), whole.size):
            boxes = np.array([*(cluster.erase or ()), *(each.box for each in cluster.objects)]) * (
                whole.size * 2
            )
            if ((boxes[:, :2] < window[2:]) & (boxes[:, 2:] > window[:2])).all(1).any():
                for (left, top), image in model.inpaint_regions(whole, cluster):
                    picture.paste(image, (left - window[0], top - window[1]))
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return picture


def _close_up(box: Box, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """In pixels: a square round `box` and a little of its surroundings, cut to the picture."""
    corners = np.reshape(box, (2, 2)) * size
    sides = np.minimum(max(1.3 * np.ptp(corners, axis=0).max(), 24), size).round()
    near = (corners.mean(0) - sides / 2).clip(0, size - sides).round()
    left, top, right, bottom = map(int, (*near, *near + sides))
    return left, top, right, bottom


def _mask_colours(model: Model, layout: Layout) -> list[Colour]:
    colours: list[Colour] = []
    for index, each in enumerate(layout.objects):
        earlier = sum(other.label == each.label for other in layout.objects[:index])
        colour = distinct_colour(model.classes.index(each.label))
        red, green, blue = (round(value * _SHADES[earlier % len(_SHADES)]) for value in colour)
        colours.append((red, green, blue))
    return colours


def _encoded(image: Image.Image, options: Transfer) -> str:
    if options.encoding == "png":
        return data_url(image)
    return base64.b64encode(image.convert("RGBA").tobytes()).decode()
