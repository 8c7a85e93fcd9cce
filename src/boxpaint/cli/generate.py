"""`boxpaint generate`"""

from pathlib import Path
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.options import Benchmark, Drop, Images, Keep, Rename
from boxpaint.cli.run_options import Device, Model, Precision, Seed, Split
from boxpaint.cli.sampler_options import Guidance, SamplingSteps


def generate(
    model: Model,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    layouts: Annotated[
        Path | None,
        typer.Argument(
            metavar="[LAYOUTS]", help="A layout file, or a dataset. Default: the model's examples."
        ),
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="For a patch model: any size. Default: the model's.")
    ] = None,
    onto: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="For a patch model: paint into this photograph.")
    ] = None,
    samples: Annotated[int, typer.Option(metavar="K", min=1, help="Pictures of each layout.")] = 1,
    seed: Seed = 0,
    label_format: Annotated[
        str, typer.Option("--format", metavar="NAME", help="One of {boxpaint.formats.writers:WRITERS}.")
    ] = "coco",
    masks: Annotated[bool, typer.Option("--masks", help="Also write the raw and adapted masks.")] = False,
    vary: Annotated[
        str, typer.Option(metavar="A,B", help="Which differ between samples.")
    ] = "image,objects,noise",
    interpolate: Annotated[
        bool, typer.Option("--interpolate", help="Samples walk from one draw to another.")
    ] = False,
    truncation: Annotated[
        float | None, typer.Option(metavar="T", min=0, max=2, help="Scale latents; under 1 is tamer.")
    ] = None,
    noise: Annotated[float, typer.Option(metavar="SCALE", help="Scale the layer noise.")] = 1.0,
    taint: Annotated[float, typer.Option(metavar="TAU", min=0, max=1, help="Muddy the raw masks.")] = 0.0,
    steps: SamplingSteps = None,
    guidance: Guidance = None,
    split: Split = None,
    images: Images = None,
    benchmark: Benchmark = None,
    keep: Keep = None,
    drop: Drop = None,
    rename: Rename = None,
    device: Device = None,
    precision: Precision = "float32",
) -> None:
    """Paint layouts, and write the pictures with their labels and a contact sheet."""
    from boxpaint.data.images import open_rgb
    from boxpaint.data.named_layouts import numbered, read_named_layouts
    from boxpaint.inference.painters import IntoPhotograph, Painter, WholePictures
    from boxpaint.inference.picture_folder import SHEET_NAME, paint_folder
    from boxpaint.inference.variation import Sampling
    from boxpaint.runtime.terminal import say

    out = out.expanduser()
    loaded = boxpaint.load(model, device, precision).with_sampler(steps, guidance)
    named, shapes = (
        read_named_layouts(layouts, split, images, benchmark, keep=keep, drop=drop, rename=rename)
        if layouts
        else (numbered(loaded.examples), {})
    )
    if not named:
        raise boxpaint.BoxpaintError(f"{model}: has no example layouts. Give LAYOUTS.")
    loaded.check(list(named.values()), layouts)
    sampling = Sampling(
        samples, seed, tuple(vary.replace(",", " ").split()), interpolate, truncation, noise, taint
    )
    painter: Painter
    if onto is None:
        painter = WholePictures(loaded, size, shapes, masks)
    elif size or masks or interpolate or taint or noise != 1:
        raise boxpaint.BoxpaintError(
            "--onto cannot be combined with --size, --masks, --interpolate, --taint or --noise."
        )
    else:
        painter = IntoPhotograph(loaded, open_rgb(onto.expanduser()))
    paint_folder(painter, named, out, sampling, label_format)
    count = len(named) * samples
    say(f"Painted {count:,} picture{'s' * (count != 1)} into {out}. Contact sheet: {out / SHEET_NAME}")
    if onto is not None:
        say(f"The labels list the added objects alone, and none that {onto} shows already.")
