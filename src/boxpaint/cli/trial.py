"""`boxpaint trial`"""

import json
from pathlib import Path
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.options import Benchmark, Data, Drop, Images, Keep, Rename
from boxpaint.cli.run_options import Device


def trial(
    data: Data,
    synthetic: Annotated[
        Path, typer.Argument(metavar="SYNTHETIC", help="A labelled dataset, such as `synthesize` writes.")
    ],
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="val or test, to score on. [default: test, if any]")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Detectors for each kind of data.")] = 3,
    steps: Annotated[int, typer.Option(metavar="N", min=1, help="Training steps for each detector.")] = 2000,
    mirror: Annotated[bool, typer.Option(help="Let the detector's augmentation mirror pictures.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print every seed's scores as JSON.")] = False,
    images: Images = None,
    benchmark: Benchmark = None,
    keep: Keep = None,
    drop: Drop = None,
    rename: Rename = None,
    device: Device = None,
) -> None:
    """Find out whether a synthetic dataset helps a detector, and more than pasting real boxes does."""
    from boxpaint.runtime.terminal import show

    dataset = boxpaint.read_dataset(
        data, images=images, benchmark=benchmark, keep=keep, drop=drop, rename=rename
    )
    result = boxpaint.trial(
        dataset, synthetic, split=split, seeds=seeds, steps=steps, mirror=mirror, device=device
    )
    show(json.dumps(result.as_json(), indent=2) if as_json else result)
