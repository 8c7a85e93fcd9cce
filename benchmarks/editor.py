"""How the editor responds. Run it on an idle Linux machine with Chromium on PATH:

python benchmarks/editor.py drag [MODEL]      from a pointer's move to the frame that shows its picture
python benchmarks/editor.py locality [MODEL]  how much moving a small box changes the far half
python benchmarks/editor.py reroll [MODEL]    how much another seed changes an object
python benchmarks/editor.py clients [MODEL]   the server's memory while 20 clients paint at once
python benchmarks/editor.py screenshot FILE   the manual's picture of the editor
"""

import io
import json
import math
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated
from urllib.request import Request, urlopen

import numpy as np
import typer
from PIL import Image
from playwright.sync_api import sync_playwright

import boxpaint

app = typer.Typer(help=__doc__, add_completion=False, rich_markup_mode=None)
ModelName = Annotated[str, typer.Argument()]

DRAGS, MOVES, MOVES_A_SECOND = 4, 90, 60
SMALL = 0.05  # of the frame's area
CLIENTS = 20

# For each picture: how long each move made since the last request had waited once a frame showed the picture.
STOPWATCH = """() => {
  const moves = [], plainFetch = fetch, context = document.querySelector("#picture").getContext("2d");
  const plainPut = context.putImageData.bind(context);
  let asked = [];
  window.waits = [];
  const note = ({ buttons, timeStamp }) => buttons && moves.push(timeStamp);
  addEventListener("pointerrawupdate", note, { capture: true });
  window.fetch = (...request) => {
    asked = moves.splice(0);
    return plainFetch(...request);
  };
  context.putImageData = async (...image) => {
    const shown = asked.splice(0);  // an answer with several regions counts once
    plainPut(...image);
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    if (shown.length) waits.push(shown.map((moved) => performance.now() - moved));
  };
}"""


@app.command()
def drag(model: ModelName = "chess", layouts: Path | None = None) -> None:
    """Drags the median box of each of the first starts, which are photographs if the model can inpaint."""
    with editor(model, layouts) as (address, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        page.wait_for_selector("#frame[aria-busy=false]")
        page.evaluate(STOPWATCH)
        starts = ask(address, "model")["starts"]
        for number, start in enumerate(starts[:DRAGS]):
            if ("photo" in start) != ("photo" in starts[0]) or not start["layout"]["objects"]:
                continue
            objects = start["layout"]["objects"]
            chosen = sorted(objects, key=area)[len(objects) // 2]
            page.locator("#starts button").nth(number).click()
            page.locator("#objects button").nth(objects.index(chosen)).click()
            page.wait_for_selector(".stale", state="detached")
            frame = page.locator("#frame").bounding_box()
            kind = "photograph" if "photo" in start else "whole picture"
            print(f"{start['name']}: a {chosen['label']} on a {kind} of {page.text_content('#model-size')}")
            centre, began = np.reshape(chosen["box"], (2, 2)).mean(0), None
            for move in range(MOVES + 1):  # a spiral from the box to the middle
                share = move / MOVES
                turn = np.array([math.cos(12 * share), math.sin(12 * share)])
                x, y = centre + share * (0.5 - centre + 0.25 * turn)
                page.mouse.move(frame["x"] + x * frame["width"], frame["y"] + y * frame["height"])
                if began is None:
                    page.mouse.down()
                    began = time.perf_counter()
                time.sleep(max(began + move / MOVES_A_SECOND - time.perf_counter(), 0))
            page.wait_for_selector("#frame[aria-busy=false]")
            page.mouse.up()
        waits = page.evaluate("waits")
    kinds = {
        "moves that were painted": [each[-1] for each in waits],
        "moves in all, each until it or a later one was shown": np.concatenate(waits),
    }
    for kind, times in kinds.items():
        median, slow = np.percentile(times, [50, 95])
        print(f"{len(times)} {kind}: median {median:.0f} ms, 95th percentile {slow:.0f} ms")


@app.command()
def locality(model: ModelName = "cells", step: float = 0.1) -> None:
    """Each small box of the examples that lies in one half moves by `step`, and stays in that half."""
    loaded, changes = boxpaint.load(model, "cpu"), []
    for before in loaded.paint(loaded.examples):
        for index, each in enumerate(before.layout.objects):
            x0, y0, x1, y1 = each.box
            if area({"box": each.box}) > SMALL or x0 < 0.5 < x1:
                continue
            down = step if y1 + step <= 1 else -step
            moved = change(loaded, before, index, box=(x0, y0 + down, x1, y1 + down))
            left, right = (half.mean() for half in np.array_split(moved, 2, axis=1))
            changes.append((left, right) if x1 <= 0.5 else (right, left))
    near, far = np.transpose(changes)
    print(f"{len(changes)} moves. Mean change, in levels of 255:")
    print(f"the box's half {near.mean():.2f}; the far half {far.mean():.2f}, and {far.max():.2f} at worst")


@app.command()
def reroll(model: ModelName = "cells") -> None:
    loaded, changes = boxpaint.load(model, "cpu"), []
    for before in loaded.paint(loaded.examples):
        for index, each in enumerate(before.layout.objects):
            x0, y0, x1, y1 = np.multiply(each.box, [*loaded.size] * 2).round().astype(int)
            changes.append(change(loaded, before, index, seed=each.seed + 1)[y0:y1, x0:x1].mean())
    print(f"{len(changes)} objects. Mean change inside the box, in levels of 255: {np.mean(changes):.1f}")


@app.command()
def clients(model: ModelName = "cells", rounds: int = 5, requests: int = 200) -> None:
    with editor(model) as (address, process), ThreadPoolExecutor(CLIENTS) as pool:
        starts = [start["layout"] for start in ask(address, "model")["starts"]]
        layouts = [starts[seed % len(starts)] | {"seed": seed} for seed in range(requests)]
        alone = [ask(address, "paint", layout) for layout in layouts]
        print(f"one client: {megabytes(process)} MB")
        for _ in range(rounds):
            together = list(pool.map(lambda layout: ask(address, "paint", layout), layouts))
            wrong = sum(first != second for first, second in zip(alone, together, strict=True))
            print(f"{CLIENTS} clients: {megabytes(process)} MB, {wrong} of {requests} answers differ")


@app.command()
def screenshot(file: Path, model: ModelName = "chess") -> None:
    """Adds two queens to the model's first photograph."""
    with editor(model) as (address, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 800}, color_scheme="dark")
        page.goto(address)
        page.wait_for_selector("#frame[aria-busy=false]")
        frame = page.locator("#frame").bounding_box()
        for label, x, y in ("white-queen", 0.345, 0.76), ("black-queen", 0.565, 0.33):
            page.click(f"#palette [title={label}]")
            page.mouse.click(frame["x"] + x * frame["width"], frame["y"] + y * frame["height"])
        page.keyboard.press("v")
        page.wait_for_selector(".stale", state="detached")
        shot = Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB")
    shot.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(file, optimize=True)


def change(model, before, index, **update):
    """[H, W, 3]: how far a picture moves when one of its objects is updated."""
    objects = list(before.layout.objects)
    objects[index] = objects[index].model_copy(update=update)
    [after] = model.generate([before.layout.model_copy(update={"objects": objects})])
    return np.abs(np.asarray(after, int) - np.asarray(before.image))


@contextmanager
def editor(model, layouts=None):
    command = [sys.executable, "-m", "boxpaint", "edit", model, "--port=0", "--device=cpu"]
    command += ["--layouts", layouts] if layouts else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = process.stderr.readline()
            yield (re.search(r"http://\S+", said) or sys.exit(said))[0], process
        finally:
            process.terminate()


def ask(address, path, layout=None):
    body = layout and json.dumps(layout).encode()
    with urlopen(Request(f"{address}api/{path}", body, {"Content-Type": "application/json"})) as response:
        return json.load(response)


def area(thing):
    x0, y0, x1, y1 = thing["box"]
    return (x1 - x0) * (y1 - y0)


def megabytes(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) // 1000


if __name__ == "__main__":
    app()
