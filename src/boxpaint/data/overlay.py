"""`boxpaint.overlay_boxes`: a layout drawn over anyone's picture."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from boxpaint.data.images import as_upright_rgb, open_rgb
from boxpaint.drawing import draw_boxes, with_legend
from boxpaint.layout import Layout
from boxpaint.runtime.files import StrPath


def overlay_boxes(
    picture: Image.Image | StrPath, layout: Layout, classes: Sequence[str] = (), legend: bool = False
) -> Image.Image:
    """Outline each box in its class's colour, and name it where the name hides no other box.

    Args:
        picture: a PIL image or its file. It is not changed.
        layout: in fractions of the upright picture. The boxes that it erases are grey.
        classes: such as `model.classes`, so that a class has the same colour in every picture.
        legend: add a strip at the foot for the classes that went unnamed.

    Returns:
        An upright RGB copy.
    """
    upright = (
        as_upright_rgb(picture) if isinstance(picture, Image.Image) else open_rgb(Path(picture).expanduser())
    )
    drawn = draw_boxes(upright, layout, [*classes, *sorted({each.label for each in layout.objects})])
    return with_legend(drawn) if legend else drawn
