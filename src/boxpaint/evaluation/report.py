"""An evaluation as one HTML file, which has no script and fetches nothing."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from PIL import Image

from boxpaint.drawing import data_url
from boxpaint.evaluation.result import Evaluation, Gallery
from boxpaint.runtime.files import write_whole

_WORST_CLASSES = 15
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Boxpaint scores</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 80rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid #8884; }
figure { display: inline-block; margin: 0 1rem 1rem 0; }
figcaption { font-size: 13px; overflow-wrap: anywhere; }
img { margin-right: 2px; vertical-align: top; }
</style>
<h1>Boxpaint scores</h1>
"""


def write_report(evaluation: Evaluation, path: Path) -> None:
    setup, (heading, *rows) = evaluation.setup, evaluation.table()
    counts = (
        ", ".join(f"{name} {count:,}" for name, count in each.counts.items()) for each in evaluation.entries
    )
    parts = [
        _text("p", f"{setup['source']} on {setup['dataset']}"),
        _text("p", evaluation.heading()),
        _table([(*heading, "counts"), *((*row, each) for row, each in zip(rows, counts, strict=True))]),
        _text("p", "The column “real” is what real pictures score in place of the generated ones."),
        *(_text("p", note) for note in evaluation.remarks()),
    ]
    for table in evaluation.worst_classes(_WORST_CLASSES):
        parts += [_text("h2", f"Worst classes by {table[0][1]}"), _table(table)]
    galleries = [*(each.gallery for each in evaluation.entries), evaluation.samples]
    parts += [_gallery(each) for each in galleries if each]
    write_whole(path, (_HEAD + "\n".join(parts)).encode(errors="replace"))  # file names need not be text


def _text(tag: str, text: str) -> str:
    """The only way for a name to enter the page."""
    return f"<{tag}>{escape(text)}</{tag}>"


def _table(rows: Sequence[Sequence[str]]) -> str:
    cells = ("".join(_text("td" if index else "th", cell) for cell in row) for index, row in enumerate(rows))
    return f"<table>{''.join(f'<tr>{each}</tr>' for each in cells)}</table>"


def _gallery(gallery: Gallery) -> str:
    figures = (
        f"<figure>{''.join(map(_image, images))}{_text('figcaption', caption)}</figure>"
        for caption, images in gallery.rows
    )
    return (
        _text("h2", gallery.title)
        + _text("p", f"From the left: {', '.join(gallery.columns)}.")
        + "".join(figures)
    )


def _image(image: Image.Image) -> str:
    return f'<img alt="" src="{data_url(image)}">'
