"""`boxpaint train`"""

from pathlib import Path
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.options import Benchmark, Data, Drop, Images, Keep, Rename
from boxpaint.cli.run_options import Changes, Device, Minutes, Preset, Steps, parse_changes


def train(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run's folder.")],
    preset: Preset = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Pixels: 128, or 192x128.")] = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="The source of all that is random. Default: 0.")
    ] = None,
    from_model: Annotated[
        Path | None, typer.Option("--from", metavar="MODEL", help="Fine-tune this model.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE.yaml", help="A preset and settings, which the other options override."),
    ] = None,
    changes: Changes = None,
    images: Images = None,
    benchmark: Benchmark = None,
    keep: Keep = None,
    drop: Drop = None,
    rename: Rename = None,
    device: Device = None,
    accumulate: Annotated[
        int, typer.Option(metavar="K", min=1, help="Take each batch in K micro-batches, to need less memory.")
    ] = 1,
    compile: Annotated[
        bool, typer.Option("--compile", help="Use torch.compile and CUDA graphs. Starting takes minutes.")
    ] = False,
) -> None:
    """Train a model on boxed pictures. The same command again resumes it, and a larger budget extends it."""
    settings = parse_changes(changes)
    boxpaint.train(
        boxpaint.read_dataset(data, images=images, benchmark=benchmark, keep=keep, drop=drop, rename=rename),
        out,
        preset=preset,
        size=size,
        minutes=minutes,
        steps=steps,
        seed=seed,
        from_model=from_model,
        config=config,
        settings=settings,
        device=device,
        accumulate=accumulate,
        compile=compile,
    )
