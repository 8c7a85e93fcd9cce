"""`boxpaint evaluate`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from boxpaint.cli.options import Benchmark, Data, Drop, Images, Keep, Rename
from boxpaint.cli.run_options import Device, Seed, Split
from boxpaint.cli.sampler_options import Guidance, SamplingSteps
from boxpaint.errors import BoxpaintError


def evaluate(
    model: Annotated[
        Path,
        typer.Argument(metavar="MODEL|FOLDER", help="A model, or pictures named like the dataset's own."),
    ],
    data: Data,
    split: Split = None,
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Of {boxpaint.registry:METRICS}; or all. Default: the protocol's.",
        ),
    ] = None,
    protocol: Annotated[
        str, typer.Option(metavar="NAME", help="One of {boxpaint.evaluation.protocols:PROTOCOLS}.")
    ] = "quick",
    layouts: Annotated[int | None, typer.Option(metavar="N", help="Score at most this many.")] = None,
    samples: Annotated[int | None, typer.Option(metavar="K", help="Pictures of each layout.")] = None,
    seed: Seed = 0,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="For a folder. Default: its commonest size.")
    ] = None,
    steps: SamplingSteps = None,
    guidance: Guidance = None,
    network: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FOLDER", help="Load a network from here. May be repeated."),
    ] = None,
    side: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PIXELS", help="Change a network's input size, and so its scores' names."),
    ] = None,
    detector: Annotated[
        str | None, typer.Option(metavar="NAME", help="A detector on the hub, or its folder.")
    ] = None,
    detections: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A COCO results file from your own detector.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a report.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    images: Images = None,
    benchmark: Benchmark = None,
    keep: Keep = None,
    drop: Drop = None,
    rename: Rename = None,
    device: Device = None,
) -> None:
    """Score a model, or a folder of anyone's pictures, against a dataset's real ones."""
    out = out and out.expanduser()
    if out is not None and (out.exists() or out.suffix.lower() not in (".html", ".htm")):
        raise BoxpaintError(f"{out}: --out takes an .html file that does not exist yet. Choose another name.")
    networks = _pairs(network, "--network", "dinov2=FOLDER") | ({"detector": detector} if detector else {})
    try:
        sides = {name: int(value) for name, value in _pairs(side, "--side", "dinov2=112").items()}
    except ValueError as error:
        raise BoxpaintError("--side takes a whole number of pixels, such as --side dinov2=112.") from error

    from boxpaint.data.dataset import read_dataset
    from boxpaint.evaluation.evaluate import evaluate
    from boxpaint.evaluation.report import write_report
    from boxpaint.runtime.terminal import say, show

    dataset = read_dataset(data, images, benchmark, keep=keep, drop=drop, rename=rename)
    say(dataset.summary())
    evaluation = evaluate(
        model,
        dataset,
        split=split,
        metrics=None if metrics is None else metrics.split(","),
        protocol=protocol,
        layouts=layouts,
        samples=samples,
        seed=seed,
        size=size,
        steps=steps,
        guidance=guidance,
        networks=networks,
        sides=sides,
        detections=detections,
        blurred=out is not None,
        device=device,
    )
    show(json.dumps(evaluation.as_json(), indent=2) if as_json else evaluation)
    if out is not None:
        write_report(evaluation, out)
        say(f"Report: {out}")


def _pairs(given: list[str] | None, option: str, example: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in given or []]
    if not all(value for _, _, value in pairs):
        raise BoxpaintError(f"{option} takes a network's name and a value, such as {option} {example}.")
    return {name.strip(): value for name, _, value in pairs}
