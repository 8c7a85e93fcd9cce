"""`boxpaint study` and `boxpaint tally`"""

from pathlib import Path
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.options import Benchmark, Data, Drop, Images, Keep, Rename
from boxpaint.cli.run_options import Device, Seed, Split

_SIDE = "A model, or a folder of pictures named like the dataset's."


def study(
    first: Annotated[Path, typer.Argument(metavar="FIRST", help=_SIDE)],
    second: Annotated[Path, typer.Argument(metavar="SECOND", help=_SIDE)],
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    question: Annotated[
        str, typer.Option(metavar="NAME", help="One of {boxpaint.evaluation.preference.tally:QUESTIONS}.")
    ] = "fidelity",
    pairs: Annotated[int, typer.Option(metavar="N", min=1, max=5000, help="Pairs to show, at most.")] = 50,
    split: Split = None,
    seed: Seed = 0,
    images: Images = None,
    benchmark: Benchmark = None,
    keep: Keep = None,
    drop: Drop = None,
    rename: Rename = None,
    device: Device = None,
) -> None:
    """Build a blind, offline page on which people compare two models' pictures."""
    from boxpaint.evaluation.preference.page import PAGE_NAME, build_study
    from boxpaint.runtime.terminal import say

    dataset = boxpaint.read_dataset(data, images, benchmark, keep=keep, drop=drop, rename=rename)
    count = build_study(first, second, dataset, out.expanduser(), question, pairs, split, seed, device)
    say(f"{count} pairs. Send {out / PAGE_NAME} alone to people, then: boxpaint tally {out} ANSWERS...")


def tally(
    folder: Annotated[Path, typer.Argument(metavar="STUDY", help="The folder that `study` wrote.")],
    answers: Annotated[
        list[Path], typer.Argument(metavar="ANSWERS...", help="A file from each participant.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Count the answers to a study."""
    import json

    import msgspec

    from boxpaint.evaluation.preference.tally import tally
    from boxpaint.runtime.terminal import show

    result = tally(folder, answers)
    if as_json:
        show(json.dumps(msgspec.to_builtins(result)))
        return
    for file, share in result.shares.items():
        show(f"{share:7.1%}  {file}")
    spread = "" if result.spread is None else f" +- {result.spread:.1%}"
    show(
        f"For {result.question}, {result.first} was chosen over {result.second} in {result.mean:.1%}{spread} "
        f"of {result.pairs} pairs. Participants: {len(result.shares)}."
    )
