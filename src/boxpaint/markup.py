"""Pieces of HTML for reports and notebooks. Names enter a page only through `text`, so they stay text."""

from collections.abc import Sequence
from html import escape

from PIL import Image

from boxpaint.drawing import data_url
from boxpaint.runtime.terminal import printable


def text(tag: str, content: str, style: str = "") -> str:
    attribute = f' style="{style}"' if style else ""
    # A notebook takes what lies between two dollar signs for TeX, but not across elements.
    return f"<{tag}{attribute}>{escape(printable(content)).replace('$', '<span>$</span>')}</{tag}>"


def picture(image: Image.Image) -> str:
    return f'<img alt="" src="{data_url(image)}">'


def table(rows: Sequence[Sequence[str]], headed: bool = True) -> str:
    """Headings are in the first row or, if it is not `headed`, in the first column."""
    cells = (
        "".join(
            text("td" if (down if headed else across) else "th", cell, "text-align: left")
            for across, cell in enumerate(row)
        )
        for down, row in enumerate(rows)
    )
    return f"<table>{''.join(f'<tr>{each}</tr>' for each in cells)}</table>"
