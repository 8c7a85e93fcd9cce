"""Options of the commands that run a network."""

from pathlib import Path
from typing import Annotated, Any

import typer

from boxpaint.errors import BoxpaintError
from boxpaint.registry import PRESETS
from boxpaint.runtime.values import parse_value

Model = Annotated[
    Path,
    typer.Argument(metavar="MODEL", help="A model file, a run's folder, hf://owner/name, cells or chess."),
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="cpu, cuda, cuda:1 or mps. Default: a GPU if there is one.")
]
Minutes = Annotated[float | None, typer.Option(metavar="M", help="Train for this long.")]
Steps = Annotated[int | None, typer.Option(metavar="N", help="Train for this many steps instead.")]
Seed = Annotated[int, typer.Option(metavar="S", help="The source of all that is random.")]
Split = Annotated[
    str | None, typer.Option(metavar="NAME", help="A dataset's split. Default: val, if it has one.")
]
Preset = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"One of {', '.join(PRESETS)}. Default: patch or fast, by the boxes."),
]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated.")
]


def parse_changes(changes: list[str] | None) -> dict[str, Any]:
    settings = {}
    for change in changes or []:
        name, equals, value = change.partition("=")
        if not equals:
            raise BoxpaintError(f"--set {change}: give KEY=VALUE, such as --set generator.width=32.")
        settings[name.strip()] = parse_value(value)
    return settings


Precision = Annotated[
    str, typer.Option(metavar="NAME", help="float32, or bfloat16: faster, with nearly the same pixels.")
]
