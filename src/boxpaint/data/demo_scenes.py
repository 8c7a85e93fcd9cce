"""A small dataset that needs no download: overlapping things on sky and ground."""

from collections.abc import Callable
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw

from boxpaint.data.dataset import Dataset, read_dataset
from boxpaint.drawing import Colour
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS
from boxpaint.layout import Box, Layout, Object
from boxpaint.runtime.files import require_unused_folder, written_aside

_SIDE = 128
_FULL_SIZE, _FULL_SIZE_COUNT = (640, 480), 120
_HORIZON = 0.45  # of full-size scenes
_SUPERSAMPLING = 3  # drawn large and shrunk, for smooth edges


class _Brush:
    """Draws in one box's own fractions, varying each colour a little."""

    def __init__(self, canvas: Image.Image, box: Box, random: Random) -> None:
        self._pen, self._random = ImageDraw.Draw(canvas), random
        self._corners = [edge * side for edge, side in zip(box, canvas.size * 2, strict=True)]

    def colour(self, *choices: Colour) -> Colour:
        red, green, blue = (level + self._random.randint(-12, 12) for level in self._random.choice(choices))
        return red, green, blue

    def rectangle(self, colour: Colour, *corners: float) -> None:
        self._pen.rectangle(self._points(corners), colour)

    def ellipse(self, colour: Colour, *corners: float) -> None:
        self._pen.ellipse(self._points(corners), colour)

    def polygon(self, colour: Colour, *corners: float) -> None:
        self._pen.polygon(self._points(corners), colour)

    def _points(self, corners: tuple[float, ...]) -> list[tuple[float, float]]:
        x0, y0, x1, y1 = self._corners
        return [
            (x0 + x * (x1 - x0), y0 + y * (y1 - y0)) for x, y in zip(corners[::2], corners[1::2], strict=True)
        ]


def _sky(brush: _Brush) -> None:
    brush.rectangle(brush.colour((120, 180, 235), (90, 150, 220)), 0, 0, 1, 1)


def _ground(brush: _Brush) -> None:
    brush.rectangle(brush.colour((130, 190, 90), (160, 190, 100)), 0, 0, 1, 1)


def _sun(brush: _Brush) -> None:
    brush.ellipse(brush.colour((242, 210, 50)), 0, 0, 1, 1)


def _cloud(brush: _Brush) -> None:
    white = brush.colour((240, 240, 240))
    for corners in (0, 0.35, 0.5, 1), (0.22, 0, 0.75, 0.95), (0.5, 0.3, 1, 1):
        brush.ellipse(white, *corners)


def _tree(brush: _Brush) -> None:
    brush.rectangle(brush.colour((100, 65, 35)), 0.38, 0.5, 0.62, 1)
    brush.ellipse(brush.colour((30, 105, 45)), 0, 0, 1, 0.68)


def _house(brush: _Brush) -> None:
    brush.rectangle(brush.colour((235, 220, 190)), 0.1, 0.42, 0.9, 1)
    brush.polygon(brush.colour((185, 50, 40)), 0, 0.45, 0.5, 0, 1, 0.45)
    brush.rectangle(brush.colour((70, 50, 45)), 0.39, 0.64, 0.61, 1)


_PAINTERS: dict[str, Callable[[_Brush], None]] = {
    "sky": _sky,
    "ground": _ground,
    "sun": _sun,
    "cloud": _cloud,
    "tree": _tree,
    "house": _house,
}


def _random_layout(random: Random, full_size: bool) -> Layout:
    """Objects from back to front, starting with the sky and the ground."""
    horizon = _HORIZON if full_size else random.uniform(0.45, 0.7)
    scale, stretch, more = (0.33, _FULL_SIZE[0] / _FULL_SIZE[1], 2) if full_size else (1, 1, 0)

    def placed(label: str, width: float, height: float, bottoms: tuple[float, float]) -> Object:
        left, bottom = random.uniform(0, 1 - width), max(random.uniform(*bottoms), height)
        return Object(label=label, box=(left, bottom - height, left + width, bottom))

    def some(
        label: str,
        counts: tuple[int, ...],
        widths: tuple[float, float],
        aspect: float,
        bottoms: tuple[float, float],
    ) -> list[Object]:
        chosen = [
            scale * random.uniform(*widths) for _ in range(random.choice(counts) + more * (label != "sun"))
        ]
        return [placed(label, width, width * aspect * stretch, bottoms) for width in chosen]

    high, low = (0.15, horizon - 0.1), (horizon + 0.08, 0.98)
    standing = some("house", (0, 1, 1), (0.3, 0.45), 0.95, low) + some(
        "tree", (0, 1, 1, 2), (0.2, 0.32), 1.6, low
    )
    return Layout(
        objects=[
            Object(label="sky", box=(0, 0, 1, horizon)),
            Object(label="ground", box=(0, horizon, 1, 1)),
            *some("sun", (0, 1, 1), (0.16, 0.26), 1, high),
            *some("cloud", (0, 1, 1, 2), (0.28, 0.45), 0.45, high),
            *sorted(standing, key=lambda each: each.box[3]),
        ]
    )


def write_demo_scenes(folder: Path, count: int = 400, seed: int = 0, full_size: bool = False) -> None:
    """Write `count` scenes as a COCO dataset. The same seed gives the same files.

    Thumbnails have boxes for sky and ground. Full-size scenes have smaller things, before a fixed camera.
    """
    random, writer = Random(seed), WRITERS["coco"]
    width, height = size = _FULL_SIZE if full_size else (_SIDE, _SIDE)
    records = []
    for index in range(count):
        layout = _random_layout(random, full_size)
        canvas = Image.new("RGB", (width * _SUPERSAMPLING, height * _SUPERSAMPLING))
        for each in layout.objects:
            _PAINTERS[each.label](_Brush(canvas, each.box, random))
        path = folder / writer.image_folder / f"{index:04}.png"
        with written_aside(path, sync=False) as aside:
            canvas.reduce(_SUPERSAMPLING).save(aside, "PNG", compress_level=1 if full_size else 6)
        records.append(Record(path=path, layout=_things(layout) if full_size else layout, size=size))
    writer.write(folder, records, list(_PAINTERS)[2 * full_size :], {})


def demo_dataset(demo_folder: Path, full_size: bool) -> Dataset:
    """The scenes of an earlier demo in this folder, or new ones."""
    folder, unfinished = demo_folder / "demo-scenes", demo_folder / ".demo-scenes.partial"
    if not folder.is_dir():
        require_unused_folder(demo_folder)
        write_demo_scenes(unfinished, _FULL_SIZE_COUNT if full_size else 400, full_size=full_size)
        unfinished.rename(folder)
    return read_dataset(folder)


def example_layout(full_size: bool) -> Layout:
    layout = _random_layout(Random(1_000), full_size)  # a seed that no scene has
    objects = [
        each.model_copy(update={"box": tuple(round(edge, 2) for edge in each.box)}) for each in layout.objects
    ]
    return _things(Layout(objects=objects)) if full_size else Layout(objects=objects)


def _things(layout: Layout) -> Layout:
    return Layout(objects=layout.objects[2:])
