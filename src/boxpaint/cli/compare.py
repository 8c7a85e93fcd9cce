"""`boxpaint compare`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from boxpaint.errors import BoxpaintError


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The folders of training runs.")],
    metrics: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Names in log.jsonl. Default: validation scores, or else losses."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .png, .svg or .pdf. [default: the cache]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the table as JSON.")] = False,
) -> None:
    """Plot runs against time and pictures seen. Runs that differ only in seed give a mean and a spread."""
    if out is not None and (out.exists() or out.suffix.lower() not in (".png", ".svg", ".pdf")):
        raise BoxpaintError(
            f"{out}: --out takes a .png, .svg or .pdf that does not exist yet. Choose another."
        )

    from boxpaint.evaluation.compare import compare_runs
    from boxpaint.runtime.cache import cache_folder
    from boxpaint.runtime.terminal import say
    from boxpaint.training.run import Run

    comparison = compare_runs(list(map(Run, runs)), None if metrics is None else metrics.split(","))
    out = out or cache_folder() / "sheets" / "comparison.png"
    comparison.plot(out)
    print(json.dumps(comparison.as_json() | {"plot": str(out)}, indent=2) if as_json else comparison)
    say(f"Plot: {out}")
