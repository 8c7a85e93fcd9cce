"""`boxpaint edit`"""

import contextlib
import threading
from pathlib import Path
from typing import Annotated

import typer

import boxpaint
from boxpaint.cli.options import Drop, Images, Keep, Rename
from boxpaint.cli.run_options import Device, Model, Split
from boxpaint.cli.sampler_options import Guidance, SamplingSteps


def edit(
    model: Model,
    layouts: Annotated[
        Path | None,
        typer.Option(
            metavar="DATA", help="Start from a layout file, or from a dataset's pictures and boxes."
        ),
    ] = None,
    split: Split = None,
    images: Images = None,
    keep: Keep = None,
    drop: Drop = None,
    rename: Rename = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8417,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Whoever can reach this address can use the editor.")
    ] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page, if run from a terminal.")] = True,
    steps: SamplingSteps = None,
    guidance: Guidance = None,
    device: Device = None,
) -> None:
    """Edit a layout or a photograph in the browser, and watch the picture follow."""
    import webbrowser

    from boxpaint.editor.guard import is_loopback
    from boxpaint.editor.server import address_of, create_server, listen
    from boxpaint.runtime.terminal import console, say

    host = host or "127.0.0.1"  # to a socket, an empty name means every address
    name = model.resolve().name.removesuffix(".safetensors")
    # By the path of the layouts, not by their content, which changes when the user saves over them.
    workspace = ascii([name, layouts and str(layouts.resolve()), split])
    with listen(host, port, workspace) as listener:
        from boxpaint.data.named_layouts import named_records, numbered
        from boxpaint.editor.app import create_app
        from boxpaint.editor.starts import Source, bundled_photos, can_start_from, describe_limits
        from boxpaint.formats.layout_file import is_layout_file, read_layouts
        from boxpaint.runtime.allocator import keep_freed_memory

        loaded = boxpaint.load(model, device).with_sampler(steps, guidance)
        inpaints = loaded.capabilities.inpainting
        data = layouts or (bundled_photos(model) if inpaints else None)
        sources: dict[str, Source] = {}
        if data is not None and is_layout_file(data):
            sources |= numbered(found := read_layouts(data))
            loaded.check(found, data)
        elif data is not None:
            dataset = boxpaint.read_dataset(data, images, keep=keep, drop=drop, rename=rename)
            records = named_records(dataset, split)
            loaded.check([record.layout for record in records.values()], data)
            sources |= {key: record if inpaints else record.layout for key, record in records.items()}
        if unfit := sum(not can_start_from(loaded, each) for each in sources.values()):
            say(f"{data}: leaving out {unfit:,} of {len(sources):,}. {describe_limits(loaded)}")
        keep_freed_memory()
        server = create_server(create_app(loaded, name, sources, host, workspace))

        if not is_loopback(host):
            say(f"Listening on {host}. There is no password: anyone who can reach it can use this model.")
        say(f"Editing {model} at {address_of(listener)} (Ctrl+C stops it)")
        if browser and console.is_terminal:
            threading.Thread(target=webbrowser.open, args=[address_of(listener)], daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            server.run([listener])
