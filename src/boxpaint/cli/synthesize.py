"""`boxpaint synthesize`"""

from pathlib import Path
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.options import Benchmark, Data, Drop, Images, Keep, Rename
from boxpaint.cli.run_options import Device, Model, Seed


def synthesize(
    model: Model,
    data: Data,
    count: Annotated[int, typer.Option(metavar="N", min=1, help="How many pictures to make.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    label_format: Annotated[
        str, typer.Option("--format", metavar="NAME", help="One of {boxpaint.formats.writers:WRITERS}.")
    ] = "coco",
    favour_rare: Annotated[
        bool, typer.Option("--favour-rare", help="Draw layouts as often for each class, however rare.")
    ] = False,
    min_adherence: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            min=0,
            max=1,
            help="Drop a picture unless the adherence probe recognises this share of its objects.",
        ),
    ] = 0,
    mirror: Annotated[bool, typer.Option(help="Mirror half of the layouts, left to right.")] = True,
    seed: Seed = 0,
    images: Images = None,
    benchmark: Benchmark = None,
    keep: Keep = None,
    drop: Drop = None,
    rename: Rename = None,
    device: Device = None,
) -> None:
    """Make a labelled dataset for training a detector. The same command again resumes it."""
    dataset = boxpaint.read_dataset(
        data, images=images, benchmark=benchmark, keep=keep, drop=drop, rename=rename
    )
    boxpaint.synthesize(
        model,
        dataset,
        out,
        count=count,
        label_format=label_format,
        seed=seed,
        mirror=mirror,
        favour_rare=favour_rare,
        min_adherence=min_adherence,
        device=device,
    )
