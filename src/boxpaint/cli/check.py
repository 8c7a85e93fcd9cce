"""`boxpaint check`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from boxpaint.cli import options
from boxpaint.errors import BoxpaintError


def check(
    data: options.Data,
    images: options.Images = None,
    benchmark: options.Benchmark = None,
    keep: options.Keep = None,
    drop: options.Drop = None,
    rename: options.Rename = None,
    size: Annotated[
        str | None,
        typer.Option(metavar="128|192x128", help="The size that you will train at. Default: train's own."),
    ] = None,
    sheet: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="Where to draw boxes over pictures. [default: the cache]"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Show what a dataset holds, and all that reading it repairs or leaves out."""
    from boxpaint.data.dataset import read_dataset
    from boxpaint.data.report import check_dataset
    from boxpaint.drawing import save_sheet
    from boxpaint.runtime.cache import writing_cache
    from boxpaint.runtime.terminal import say, show
    from boxpaint.size import MAX_CANVAS_SIDE, parse_size
    from boxpaint.training.choice import default_size

    training_size = None if size is None else parse_size(size, MAX_CANVAS_SIDE)
    if sheet is not None and (sheet.exists() or sheet.suffix.lower() != ".png"):
        raise BoxpaintError(
            f"{sheet}: --sheet takes a .png file that does not exist yet. Choose another name."
        )
    dataset = read_dataset(data, images, benchmark, keep=keep, drop=drop, rename=rename)
    report = check_dataset(
        dataset,
        training_size or default_size(dataset.splits.get("train") or next(iter(dataset.splits.values()))),
    )
    drawn = report.sheet()
    if drawn and sheet:
        save_sheet(drawn, sheet)
    elif drawn:
        with writing_cache("sheets") as folder:
            save_sheet(drawn, sheet := folder / f"{data.resolve().stem}.png")
    show(
        json.dumps(report.as_json() | {"sheet": drawn and str(sheet)}, indent=2)
        if as_json
        else report.as_text()
    )
    if drawn:
        say(f"See that the boxes lie on their objects: {sheet}")
    if report.damaged:
        raise BoxpaintError("\n".join(["these pictures would stop training.", *report.damaged.values()]))
