"""`boxpaint import`"""

from pathlib import Path
from typing import Annotated

import typer

import boxpaint


def import_checkpoint(
    checkpoint: Annotated[Path, typer.Argument(metavar="CHECKPOINT", help="Such as coco_128.pth.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    vocab: Annotated[
        Path | None, typer.Option(metavar="FILE", help="sg2im's vocab.json, for a Visual Genome model.")
    ] = None,
) -> None:
    """Turn a generator file that LAMA's authors published into a model."""
    from boxpaint.runtime.files import require_new_file
    from boxpaint.runtime.terminal import say

    require_new_file(out)
    model = boxpaint.import_checkpoint(checkpoint, vocab)
    model.save(out)
    say(f"{out}: {model.size}, {len(model.classes)} classes.")
