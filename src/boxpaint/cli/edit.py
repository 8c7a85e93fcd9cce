"""`boxpaint edit`"""

import contextlib
import threading
from pathlib import Path
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.options import Images
from boxpaint.cli.run_options import Device, Model, Split


def edit(
    model: Model,
    layouts: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="Start from a layout file or a dataset, not the model's examples."),
    ] = None,
    split: Split = None,
    images: Images = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8417,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Whoever can reach this address can use the editor.")
    ] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page, if run from a terminal.")] = True,
    device: Device = None,
) -> None:
    """Edit a layout in the browser, and watch its picture follow."""
    import webbrowser

    from boxpaint.editor.guard import is_loopback
    from boxpaint.editor.server import address_of, create_server, listen
    from boxpaint.runtime.terminal import console, say

    host = host or "127.0.0.1"  # to a socket, an empty name means every address
    with listen(host, port) as listener:
        from boxpaint.data.named_layouts import read_named_layouts
        from boxpaint.editor.app import create_app
        from boxpaint.editor.painter import keep_freed_memory
        from boxpaint.editor.starts import most_objects

        named = {} if layouts is None else read_named_layouts(layouts, split, images)
        loaded = boxpaint.load(model, device)
        loaded.check(list(named.values()), layouts)
        limit = most_objects(loaded)
        if unfit := sum(not 0 < len(each.objects) <= limit for each in named.values()):
            say(
                f"{layouts}: leaving out {unfit:,} of {len(named):,} layouts: empty, or over {limit} objects."
            )
        name = model.resolve().name.removesuffix(".safetensors")
        keep_freed_memory()
        server = create_server(create_app(loaded, name, named, host))

        if not is_loopback(host):
            say(f"Listening on {host}. There is no password: anyone who can reach it can use this model.")
        say(f"Editing {model} at {address_of(listener)} (Ctrl+C stops it)")
        if browser and console.is_terminal:
            threading.Thread(target=webbrowser.open, args=[address_of(listener)], daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            server.run([listener])
