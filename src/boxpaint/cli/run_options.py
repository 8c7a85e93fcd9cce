"""Options of the commands that run a network."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, a run's folder, or cells.")]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="cpu, cuda, cuda:1 or mps. Default: a GPU if there is one.")
]
Minutes = Annotated[float | None, typer.Option(metavar="M", help="Train for this long.")]
Steps = Annotated[int | None, typer.Option(metavar="N", help="Train for this many steps instead.")]
Seed = Annotated[int, typer.Option(metavar="S", help="The source of all that is random.")]
Split = Annotated[
    str | None, typer.Option(metavar="NAME", help="A dataset's split. Default: val, if it has one.")
]
