"""`boxpaint export`"""

from pathlib import Path
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.run_options import Model


def export(model: Model, out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="A new file.")]) -> None:
    """Write a model as ONNX, to paint without PyTorch."""
    from boxpaint.inference.exporting import export_onnx
    from boxpaint.runtime.files import require_new_file
    from boxpaint.runtime.terminal import say

    require_new_file(out)
    export_onnx(boxpaint.load(model, "cpu"), out)
    say(f"Wrote {out}.")
