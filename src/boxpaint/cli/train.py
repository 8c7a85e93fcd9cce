"""`boxpaint train`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import boxpaint
from boxpaint.cli.options import Benchmark, Data, Images
from boxpaint.cli.run_options import Device, Minutes, Seed, Steps


def train(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run's folder.")],
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="fast, lama, lostgan-v1 or lostgan-v2.")
    ] = "fast",
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Pixels: 128, or 192x128.")] = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = 0,
    from_model: Annotated[
        Path | None, typer.Option("--from", metavar="MODEL", help="Fine-tune this model.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
    ] = None,
    images: Images = None,
    benchmark: Benchmark = None,
    device: Device = None,
) -> None:
    """Train a model on boxed pictures. The same command again resumes it."""
    settings = dict(map(_setting, changes or []))
    boxpaint.train(
        boxpaint.read_dataset(data, images=images, benchmark=benchmark),
        out,
        preset=preset,
        size=size,
        minutes=minutes,
        steps=steps,
        seed=seed,
        from_model=from_model,
        settings=settings,
        device=device,
    )


def _setting(change: str) -> tuple[str, Any]:
    """A value is JSON, or else text."""
    name, equals, value = change.partition("=")
    if not equals:
        raise boxpaint.BoxpaintError(f"--set {change}: give KEY=VALUE, such as --set generator.width=32.")
    try:
        return name.strip(), json.loads(value)
    except ValueError:
        return name.strip(), value
