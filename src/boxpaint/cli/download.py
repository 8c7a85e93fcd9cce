"""`boxpaint download`."""

from pathlib import Path
from typing import Annotated

import typer


def download(
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of {boxpaint.data.download:SOURCES}.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to put it. [default: NAME]")] = None,
) -> None:
    """Get a public dataset. The same command again goes on where it stopped."""
    from boxpaint.data.download import download_dataset
    from boxpaint.runtime.terminal import say

    folder = (out or Path(name)).expanduser()
    download_dataset(name, folder)
    say(f"The dataset is in {folder}.")
