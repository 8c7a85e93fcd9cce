"""`boxpaint demo`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.run_options import Changes, Device, Minutes, Preset, Steps, parse_changes

_MINUTES = 3


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the demo keeps its files.")] = Path(
        "boxpaint-demo"
    ),
    minutes: Minutes = None,
    steps: Steps = None,
    preset: Preset = None,
    changes: Changes = None,
    device: Device = None,
) -> None:
    """Draw a small dataset, train on it for three minutes, and paint layouts that the model has not seen."""
    from boxpaint.data.demo_scenes import demo_dataset, example_layout
    from boxpaint.formats.layout_file import write_layouts
    from boxpaint.runtime.files import write_whole
    from boxpaint.runtime.terminal import say

    dataset = demo_dataset(out, full_size=preset in (None, "patch"))
    full_size = "sky" not in dataset.classes  # the folder may hold an earlier demo's scenes
    if minutes is None and steps is None:
        minutes = _MINUTES
    run = boxpaint.train(
        dataset,
        out / "run",
        preset=preset,
        size=None if full_size else 64,
        minutes=minutes,
        steps=steps,
        settings=parse_changes(changes),
        device=device,
    )
    sheet, layout = out / "sheet.png", out / "layout.json"
    write_whole(sheet, run.sheet_path(int(run.log()[-1]["step"])).read_bytes())
    if not layout.exists():
        write_layouts(layout, [example_layout(full_size)])
    say(
        f"\nLayouts beside the results: {sheet}\nMove the boxes in {layout}, then paint it:\n"
        f"  {_program()} generate {run.folder} {layout} --out {out / 'pictures'} --samples 4"
    )
    if sys.stderr.isatty():
        typer.launch(str(sheet))


def _program() -> str:
    """The command as it was started, since its environment may not be on the PATH."""
    started = Path(sys.argv[0])
    return f"{sys.executable} -m boxpaint" if started.suffix == ".py" else str(started)
