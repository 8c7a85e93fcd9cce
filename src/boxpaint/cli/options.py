"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A dataset's folder or its annotation file.")]
Images = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where the pictures are, if apart from their labels.")
]
Benchmark = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Apply a benchmark's rules: coco-stuff, coco-stuff-25k or visual-genome."
    ),
]
