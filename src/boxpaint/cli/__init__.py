"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc
import re
import sys
from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperCommand

from boxpaint.cli.check import check
from boxpaint.cli.compare import compare
from boxpaint.cli.demo import demo
from boxpaint.cli.download import download
from boxpaint.cli.edit import edit
from boxpaint.cli.evaluate import evaluate
from boxpaint.cli.export import export
from boxpaint.cli.generate import generate
from boxpaint.cli.import_checkpoint import import_checkpoint
from boxpaint.cli.info import info
from boxpaint.cli.study import study, tally
from boxpaint.cli.synthesize import synthesize
from boxpaint.cli.train import train
from boxpaint.cli.trial import trial
from boxpaint.errors import BoxpaintError


class Command(TyperCommand):
    """In an option's help, `{module:TABLE}` lists that table's names. It is imported only to show help."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for option in self.params:
            if text := getattr(option, "help", None):
                vars(option)["help"] = re.sub(
                    r"\{([\w.]+:\w+)\}", lambda m: ", ".join(resolve_name(m[1])), text
                )
        super().format_help(ctx, formatter)


app = typer.Typer(
    help="Paint a picture from a layout: boxes with class names.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo,
    download,
    check,
    train,
    generate,
    edit,
    synthesize,
    trial,
    evaluate,
    compare,
    study,
    tally,
    info,
    export,
):
    app.command(cls=Command)(command)
app.command("import", cls=Command)(import_checkpoint)


def main() -> None:
    # Importing torch makes hundreds of thousands of lasting objects. Full collections would walk them
    # again and again, and at exit, for two seconds in all. Young garbage is collected as usual.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="boxpaint")
    except (BoxpaintError, OSError) as error:
        from boxpaint.runtime.terminal import say

        say(f"Error: {error}")
        sys.exit(2)
