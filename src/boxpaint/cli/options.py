"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A dataset's folder, zip file or annotation file.")
]
Images = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where the pictures are, if apart from their labels.")
]
Benchmark = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Apply a benchmark's rules: coco-stuff, coco-stuff-25k or visual-genome."
    ),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Use only these classes."),
]
Drop = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Leave out the boxes of these classes."),
]
Rename = Annotated[
    list[str] | None,
    typer.Option(
        "--rename",
        "--merge",
        metavar="OLD=NEW",
        help="Rename a class, or merge several with A,B=NEW. May be repeated.",
    ),
]
