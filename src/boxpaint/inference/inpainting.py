"""Editing a photograph near some boxes: cutting out what a generator needs, and blending its layer in."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw
from torch import Tensor

from boxpaint.data.batches import as_images
from boxpaint.data.transforms import Transform
from boxpaint.layout import Layout
from boxpaint.models.base import Edit, Generator, Inputs
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.size import Size

INPAINT_MARGIN = 8  # pixels of the photograph round a box, beyond which nothing changes
_FEATHER = 3  # the outermost of them blend in
_CONTEXT = 32  # pixels at the generator's scale that it sees round the boxes

Rectangle = tuple[int, int, int, int]


class Region(NamedTuple):
    corner: tuple[int, int]  # left and top in the photograph
    image: Image.Image


def clusters(layout: Layout, size: tuple[int, int]) -> list[Layout]:
    """The edit cut into parts that change separate rectangles of a photograph, and so are painted apart."""
    reaches = _reaches(layout, size)
    bounds, owners = np.zeros_like(reaches), np.full(len(reaches), -1)
    is_open = np.zeros(len(reaches), bool)  # the clusters so far, each under the number of its latest box
    for index, bound in enumerate(reaches):
        owners[index] = index
        while (
            met := is_open & (bounds[:, :2] < bound[2:]).all(1) & (bounds[:, 2:] > bound[:2]).all(1)
        ).any():
            bound = _enclosing(np.vstack([bounds[met], bound]))
            is_open[met], owners[met[owners] & (owners >= 0)] = False, index
        bounds[index], is_open[index] = bound, True
    count, parts = len(layout.objects), []
    for cluster in np.flatnonzero(is_open):
        members = np.flatnonzero(owners == cluster)
        objects = [layout.objects[at] for at in members[members < count]]
        erase = [(layout.erase or [])[at - count] for at in members[members >= count]]
        parts.append(layout.model_copy(update={"objects": objects, "erase": erase or None}))
    return parts


def paint_region(
    generator: Generator, photo: Image.Image, cluster: Layout, layouts: LayoutBatch, inputs: Inputs
) -> Region:
    """`layouts` and `inputs` are those of the cluster's objects, on the generator's device."""
    boxes, reaches = _boxes(cluster), _reaches(cluster, photo.size)
    scale = generator.edit_scale(Size(*photo.size), np.maximum((boxes[:, 2:] - boxes[:, :2]) * photo.size, 1))
    changed = _enclosing(reaches)
    seen = (changed + round(_CONTEXT / scale) * np.array([-1, -1, 1, 1])).clip(0, photo.size * 2)
    width, height = np.maximum((seen[2:] - seen[:2]) * scale, 1).round().astype(int).tolist()
    pixels = photo.resize((width, height), Image.Resampling.BILINEAR, _rectangle(seen), reducing_gap=2)

    window, erase = map(inputs.image.new_tensor, (seen / (photo.size * 2), boxes[len(cluster.objects) :]))
    edit = Edit(as_images([np.asarray(pixels)], generator.device), window, erase)
    layer = _as_layer(generator.edit(edit, layouts, inputs))

    region = photo.crop(_rectangle(changed))
    source = Transform(crop=_rectangle(seen)).uncut_boxes(changed[None].astype(float))[0] * (layer.size * 2)
    layer = layer.resize(region.size, Image.Resampling.BICUBIC, tuple(source.tolist())).convert("RGBA")
    allowed = _margin_mask(boxes * (photo.size * 2) - np.tile(changed[:2], 2), region.size)
    region.paste(layer, mask=ImageChops.multiply(layer.getchannel("A"), allowed))
    return Region((int(changed[0]), int(changed[1])), region)


def _boxes(layout: Layout) -> NDArray[np.float64]:
    return np.reshape([*(each.box for each in layout.objects), *(layout.erase or [])], (-1, 4))


def _reaches(layout: Layout, size: tuple[int, int]) -> NDArray[np.intp]:
    """For each object and then each erased box, the pixels that it may change: [N, 4]."""
    return _grown(_boxes(layout) * (size * 2), INPAINT_MARGIN).clip(0, size * 2)


def _grown(boxes: NDArray[np.float64], margin: int) -> NDArray[np.intp]:
    """The whole pixels that lie within `margin` of boxes given in pixels."""
    return np.hstack([np.ceil(boxes[:, :2] - margin), np.floor(boxes[:, 2:] + margin)]).astype(np.intp)


def _enclosing(rectangles: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.concatenate([rectangles[:, :2].min(0), rectangles[:, 2:].max(0)])


def _rectangle(edges: NDArray[np.intp]) -> Rectangle:
    return tuple(edges.tolist())


def _margin_mask(boxes: NDArray[np.float64], size: tuple[int, int]) -> Image.Image:
    """White where pixels may change. Its corners are round, so the margin holds as a plain distance."""
    mask = Image.new("L", size)
    pen = ImageDraw.Draw(mask)
    for step in range(_FEATHER + 1):
        margin = INPAINT_MARGIN - step
        for x0, y0, x1, y1 in _grown(boxes, margin).tolist():
            pen.rounded_rectangle((x0, y0, x1 - 1, y1 - 1), margin, 255 * (step + 1) // (_FEATHER + 1))
    return mask


def _as_layer(premultiplied: Tensor) -> Image.Image:
    """[4, H, W], colours from -1 to 1 times their alpha and then the alpha -> Pillow's premultiplied mode."""
    colours, alpha = premultiplied.float().split(3)
    values = (torch.cat([(colours + alpha) / 2, alpha]) * 255).round().clamp(0, 255).byte()
    return Image.frombytes(
        "RGBa", (values.shape[2], values.shape[1]), values.permute(1, 2, 0).cpu().numpy().tobytes()
    )
