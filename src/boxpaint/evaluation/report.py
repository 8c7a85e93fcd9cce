"""An evaluation as one HTML file, which has no script and fetches nothing."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from boxpaint.drawing import legend_of
from boxpaint.evaluation.meanings import findings, meaning, standing
from boxpaint.evaluation.result import Evaluation, Gallery, Score, number
from boxpaint.markup import picture, table, text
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
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 1.5rem auto; padding: 0 1rem;
  color: #1d1d24; overflow-wrap: anywhere; font-variant-numeric: tabular-nums; }
h1, h3, p, figure { margin: 0 0 .5rem; }
h3 { font-size: 1rem; margin: 0; }
small, figcaption { font-size: 13px; color: #62626e; }
.grid { display: grid; gap: 1rem 1.5rem;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, var(--least)), 1fr)); }
.cards { --least: 19rem; margin: 1rem 0; }
.cards > div { padding: .75rem 1rem; border: 1px solid #dcdce2; border-radius: 10px; }
.tiles { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); gap: 3px; }
.tiles img { display: block; width: 100%; }
.scale { position: relative; height: 8px; margin: .75rem 0 .4rem; border-radius: 4px;
  background: linear-gradient(to right, #e9b0a8, #eee3a8, #a8dab5); }
.scale i { position: absolute; top: -4px; width: 4px; height: 16px; margin-left: -2px; background: #1d1d24; }
.values { display: flex; justify-content: space-between; gap: .5rem; font-size: 13px; }
.swatch { display: inline-block; width: .7em; height: .7em; margin-right: .3em; }
.legend > span { display: inline-block; margin-right: 1rem; }
table { display: block; overflow-x: auto; overflow-wrap: normal; border-collapse: collapse; font-size: 14px; }
th, td { padding: .25rem .75rem .25rem 0; border-bottom: 1px solid #8884; }
</style>
<h1>Boxpaint scores</h1>
"""
_SCALE = (
    "Each bar runs from real pictures under heavy blur, on the left, to sharp real pictures, on the right. "
    "The mark is this model. The words are a rough reading of it, so trust your eyes too."
)
_RANKING = "Classes that score below their real objects. A gap that rests on few boxes is ranked lower."


def write_report(evaluation: Evaluation, path: Path) -> None:
    """Write a plain summary, sample pictures, and then each score with its meaning.

    Args:
        evaluation: scored with `blurred=True`, without which the scores have no scale and no summary.
        path: of the HTML file.
    """
    entries = evaluation.entries
    summary = [
        text("h3", question) + text("p", answer) + _scale(score)
        for question, answer, score in findings(entries)
    ]
    parts = [text("p", "{source} on {dataset}".format_map(evaluation.setup)), _cards(summary)]
    parts += [text("small", _SCALE)] * any(standing(each) is not None for each in entries)
    parts.append(_gallery(evaluation.samples))
    for heading, *rows in evaluation.worst_classes(_WORST_CLASSES):
        ranked = table([(heading[0], "generated", *heading[2:]), *rows])
        parts += [text("h2", f"Weakest classes by {heading[1]}"), text("p", _RANKING), ranked]
    parts += [_gallery(each.gallery) for each in entries if each.gallery and each.gallery.rows]
    parts += [
        text("h2", "Every score"),
        text("p", evaluation.heading()),
        _cards(list(map(_score, entries))),
    ]
    parts += [text("p", note) for note in evaluation.remarks()]
    write_whole(path, (_HEAD + "\n".join(parts)).encode())


def _cards(contents: Sequence[str]) -> str:
    return f'<div class="grid cards">{"".join(f"<div>{each}</div>" for each in contents)}</div>'


def _score(score: Score) -> str:
    values = {"blurred": score.blurred, "generated": score.value, "real": score.real}
    shown = (
        text("b" if name == "generated" else "span", f"{name} {number(value)}")
        for name, value in values.items()
        if value is not None
    )
    counts = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in score.counts.items())
    network = f" Network: {score.network['source']}." if score.network else ""
    return (
        text("h3", score.name)
        + text("p", f"{meaning(score)} {score.better.capitalize()} is better.")
        + _scale(score)
        + f'<p class="values">{"".join(shown)}</p>'
        + text("small", f"Counts: {counts}." * bool(counts) + network)
    )


def _scale(score: Score) -> str:
    if (place := standing(score)) is None:
        return ""
    return f'<div class="scale"><i style="left: {min(max(place, 0), 1):.1%}"></i></div>'


def _gallery(gallery: Gallery) -> str:
    """Every picture says what it is, since a heading would scroll out of sight."""
    figures = (
        f'<figure><div class="tiles">{"".join(map(_tile, images, gallery.columns))}</div>'
        f"{text('figcaption', caption)}</figure>"
        for caption, images in gallery.rows
    )
    legend = (
        f'<span><i class="swatch" style="background: rgb{colour}"></i>{text("span", label)}</span>'
        for label, colour in legend_of(image for _, images in gallery.rows for image in images).items()
    )
    least = sum(image.width for image in gallery.rows[0][1])
    return (
        text("h2", gallery.title)
        + f'<p class="legend">{"".join(legend)}</p>'
        + f'<div class="grid" style="--least: {0.9 * least:.0f}px">{"".join(figures)}</div>'
    )


def _tile(image: Image.Image, kind: str) -> str:
    return f"<div>{text('small', kind)}{picture(image)}</div>"
