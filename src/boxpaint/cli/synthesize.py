"""`boxpaint synthesize`"""

import re
from pathlib import Path
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.options import Benchmark, Data, Drop, Images, Keep, Rename
from boxpaint.cli.run_options import Device, Model, Precision, Seed
from boxpaint.cli.sampler_options import Guidance, SamplingSteps
from boxpaint.errors import BoxpaintError


def synthesize(
    model: Model,
    data: Data,
    count: Annotated[int, typer.Option(metavar="N", min=1, help="How many pictures to make.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    label_format: Annotated[
        str, typer.Option("--format", metavar="NAME", help="One of {boxpaint.formats.writers:WRITERS}.")
    ] = "coco",
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="transplant: real objects into real pictures. inpaint: painted objects into real pictures. "
            "generate: whole painted pictures. [default: transplant, if the model can]",
        ),
    ] = None,
    with_real: Annotated[
        bool, typer.Option("--with-real", help="Also write the real splits, for a dataset ready to train on.")
    ] = False,
    favour_rare: Annotated[
        bool, typer.Option("--favour-rare", help="Add most to the rarest classes, so as to level the counts.")
    ] = False,
    class_count: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASS=N", help="Add N objects of this class in all, and no others. Repeatable."
        ),
    ] = None,
    mirror: Annotated[bool, typer.Option(help="Mirror half of the pictures and objects.")] = True,
    turn: Annotated[
        bool | None,
        typer.Option(help="Turn real pictures and objects. [default: if they look alike any way up]"),
    ] = None,
    check: Annotated[
        bool, typer.Option(help="Take out painted objects that the adherence probe does not recognise.")
    ] = True,
    min_adherence: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            min=0,
            max=1,
            help="Drop a picture unless the probe recognises this share of its new objects.",
        ),
    ] = 0,
    seed: Seed = 0,
    images: Images = None,
    benchmark: Benchmark = None,
    keep: Keep = None,
    drop: Drop = None,
    rename: Rename = None,
    device: Device = None,
    precision: Precision = "float32",
    steps: SamplingSteps = None,
    guidance: Guidance = None,
) -> None:
    """Make a labelled dataset for training a detector. The same command again resumes it."""
    class_counts = _class_counts(class_count or [])
    dataset = boxpaint.read_dataset(
        data, images=images, benchmark=benchmark, keep=keep, drop=drop, rename=rename
    )
    boxpaint.synthesize(
        boxpaint.load(model, device, precision).with_sampler(steps, guidance),
        dataset,
        out,
        count=count,
        label_format=label_format,
        seed=seed,
        method=method,
        with_real=with_real,
        class_counts=class_counts,
        mirror=mirror,
        turn=turn,
        check=check,
        favour_rare=favour_rare,
        min_adherence=min_adherence,
    )


def _class_counts(texts: list[str]) -> dict[str, int]:
    counts = {}
    for text in texts:
        name, _, number = (each.strip() for each in text.rpartition("="))
        if not name or not re.fullmatch(r"[1-9][0-9]{0,11}", number):
            raise BoxpaintError(
                f"--class-count {text}: give a class and a whole number above 0, as in queen=200."
            )
        if name in counts:
            raise BoxpaintError(f"--class-count names {name} twice. Give it once.")
        counts[name] = int(number)
    return counts
