"""`boxpaint info`"""

import json
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.run_options import Model


def info(
    model: Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON, with every setting.")] = False,
) -> None:
    """Say what a model paints, and how it was trained: its steps, data, scores and version."""
    from boxpaint.evaluation.result import aligned
    from boxpaint.inference.summary import Summary
    from boxpaint.runtime.terminal import show

    loaded = boxpaint.load(model, "cpu")
    summary = Summary(loaded.generator, loaded.classes, loaded.card)
    show(json.dumps(summary.as_json(), indent=2) if as_json else aligned(summary.rows()))
