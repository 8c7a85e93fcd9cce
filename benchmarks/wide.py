"""Every path that users wait for, on small and large inputs. Run it on an idle Linux machine:

    python benchmarks/wide.py [PATTERN ...] [--folder FOLDER] [--list]

A PATTERN is a regular expression, and cases run in the order of the patterns that match their names. FOLDER
keeps the inputs of wide_inputs.py for another time. Each case is a process of its own, with an empty cache.
Commands are timed whole, start-up included. Calls of the API and of the editor are medians after a first one.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import Request, urlopen

import numpy as np
from wide_inputs import DATASETS, SIZES, random_layout

import boxpaint

BOXPAINT = [sys.executable, "-m", "boxpaint"]
MODELS = {"patch": "cells"} | {preset: preset for preset in SIZES}
FEW, CROWD = (random_layout(*DATASETS[name][2:]) for name in ("small", "crowded"))


def report(name, seconds, cpu=None, kilobytes=None, remark=""):
    """A row of a Markdown table. By default the memory is this process's peak so far."""
    gigabytes = (kilobytes or peak("self")) * 1024 / 1e9
    print(f"| {name} | {duration(seconds)} | {duration(cpu)} | {gigabytes:.1f} GB | {remark} |", flush=True)


def duration(seconds):
    return "" if seconds is None else f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"


def peak(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1])


def median(call):
    """Seconds and CPU seconds, over about a second of calls. A slow first call stands alone."""
    taken, started = [], time.perf_counter()
    while len(taken) < 12 and time.perf_counter() - started < (1.5 if len(taken) > 1 else 3):
        before = time.perf_counter(), time.process_time()
        call()
        taken.append((time.perf_counter() - before[0], time.process_time() - before[1]))
    return map(statistics.median, zip(*(taken[1:] or taken), strict=True))


def commands(*lines, out):
    """They share a cache. OUT stands for a new folder."""
    for line in lines:
        started = time.perf_counter()
        words = [word.replace("OUT", out) for word in line.split()]
        with Path(f"{out}.log").open("w") as log:
            _, status, usage = os.wait4(subprocess.Popen([*BOXPAINT, *words], stdout=log, stderr=log).pid, 0)
        if status:
            sys.exit(f"boxpaint {line}\n{Path(log.name).read_text()}")
        cpu = usage.ru_utime + usage.ru_stime
        report(f"`{line}`", time.perf_counter() - started, cpu, usage.ru_maxrss)


def step(preset, out):
    """With the preset's own networks and batch for this device."""
    from boxpaint.registry import PRESETS
    from boxpaint.runtime.devices import choose_device
    from boxpaint.training.clock import Clock
    from boxpaint.training.trainer import Trainer, build_objective

    split, device, steps = boxpaint.read_dataset("small").splits["train"], choose_device(), count()
    config = PRESETS[preset](None, split, device)
    batches = config.generator.batches(split, config.batch_size, config.mirror, 0, device)
    trainer = Trainer(config, batches, build_objective(config, split.classes, device, batches=batches))
    taken = median(lambda: [each.item() for each in trainer.step(Clock(next(steps))).values()])
    report(f"{preset}: a step of {config.batch_size} at {config.generator.training_size} on {device}", *taken)


def generate(family, out):
    exact, mixed = (boxpaint.load(MODELS[family], precision=each) for each in ("float32", "bfloat16"))
    report(f"{family}: a picture of 8 objects", *median(lambda: exact.generate([FEW])))
    off = np.abs(np.subtract(*(each.generate([FEW])[0] for each in (exact, mixed)), dtype=int))
    remark = f"pixels move by {off.mean():.2f} levels, and {off.max()} at most"
    report(f"{family}: the same in {mixed.precision}", *median(lambda: mixed.generate([FEW])), remark=remark)
    report(f"{family}: 500 objects", *median(lambda: exact.generate([CROWD])))


def generate_most(family, out):
    model, layout = boxpaint.load(MODELS[family]), random_layout(10_000, DATASETS["crowded"][3])
    report(f"{family}: 10,000 objects", *median(lambda: model.generate([layout])))


def generate_large(out):
    model = boxpaint.load("cells")
    report("patch: 4096x4096", *median(lambda: model.generate([FEW], size=4096)))


def inpaint(out):
    from boxpaint.data.images import open_rgb

    model, photo = boxpaint.load("cells"), open_rgb("large/images/0.jpg")
    one = random_layout(1, DATASETS["large"][3])
    report("20 megapixels: add one object", *median(lambda: model.inpaint(photo, one)))
    report("20 megapixels: erase one", *median(lambda: model.inpaint(photo, erase=[one.objects[0].box])))
    report("20 megapixels: add 500", *median(lambda: model.inpaint(photo, CROWD)))


def edit(family, out):
    started = time.perf_counter()
    command = [*BOXPAINT, "edit", MODELS[family], "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:

        def ask(path, body):
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            with urlopen(Request(address + path, body, {"Content-Type": "application/json"})) as answer:
                return json.load(answer)

        def show(name, call):
            report(f"editor, {family}: {name}", next(median(call)), kilobytes=peak(server.pid))

        try:
            address = re.search(r"http://[\d.:]+", server.stderr.readline())[0]
            ask("/api/paint?encoding=rgba", FEW.model_dump())
            report(
                f"editor, {family}: first picture", time.perf_counter() - started, kilobytes=peak(server.pid)
            )
            show("8 objects", lambda: ask("/api/paint?encoding=rgba", FEW.model_dump()))
            if family == "patch":
                photo = ask("/api/photos", Path("large/images/0.jpg").read_bytes())["id"]
                request = {"photo": photo, "layout": random_layout(1, DATASETS["large"][3]).model_dump()}
                show("one object in 20 megapixels", lambda: ask("/api/inpaint?encoding=rgba", request))
                most = random_layout(200, DATASETS["crowded"][3]).model_dump()  # near the editor's limit
                show("200 objects and masks", lambda: ask("/api/paint?masks=adapted", most))
        finally:
            server.terminate()


def train_twice(data, options=""):
    return partial(commands, *(f"train {data} --out OUT{at} --steps 5 {options}".strip() for at in (1, 2)))


CASES = {
    "help": partial(commands, "--help"),
    **{f"check {data}": partial(commands, f"check {data}") for data in DATASETS},
    **{f"train {data}": train_twice(data) for data in DATASETS},
    **{
        f"train {preset}": partial(
            commands, f"train small --out OUT --steps 5 --preset {preset} --set batch_size=4"
        )
        for preset in SIZES
    },
    **{f"step {family}": partial(step, family) for family in MODELS},
    **{f"generate {family}": partial(generate, family) for family in MODELS},
    **{f"generate 10,000 {family}": partial(generate_most, family) for family in MODELS},
    "generate 4096": generate_large,
    "generate small": partial(commands, "generate cells small --out OUT"),
    "generate many": partial(commands, "generate fast many --out OUT"),
    "inpaint": inpaint,
    "inpaint command": partial(commands, "generate cells --onto large/images/0.jpg --out OUT"),
    **{
        f"synthesize {data}": partial(commands, f"synthesize cells {data} --count 4 --out OUT")
        for data in DATASETS
    },
    **{
        f"synthesize {preset}": partial(
            commands, f"synthesize {preset} small --count 32 --no-check --out OUT"
        )
        for preset in SIZES  # untrained, so the check would pass nothing
    },
    **{
        f"trial {data}": partial(commands, f"trial {data} small --seeds 1 --steps 5")
        for data in ("many", "large", "crowded")
    },
    **{f"evaluate {data}": partial(commands, f"evaluate cells {data} --layouts 6") for data in DATASETS},
    **{f"evaluate {preset}": partial(commands, f"evaluate {preset} small --layouts 6") for preset in SIZES},
    **{f"edit {family}": partial(edit, family) for family in MODELS},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", default=[""])
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--list", action="store_true", help="name the cases")
    parser.add_argument("--case", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = dict.fromkeys(name for each in options.patterns for name in CASES if re.search(each, name))
    if options.case:
        CASES[options.case[0]](out=options.case[1])
    elif options.list:
        print(*names, sep="\n")
    else:
        run_cases(names, options.folder)


def run_cases(names, folder):
    script, failed = Path(__file__).resolve(), []
    with TemporaryDirectory() as temporary:
        folder = (folder or Path(temporary)).resolve()
        if not all((folder / name).exists() for name in [*DATASETS, *SIZES]):
            subprocess.run([sys.executable, script.with_name("wide_inputs.py"), folder], check=True)
        print("| Case | Time | CPU time | Peak memory | |\n|---|---|---|---|---|", flush=True)
        for name in names:
            with TemporaryDirectory(dir=folder) as own:
                environment = os.environ | {"BOXPAINT_CACHE": f"{own}/cache"}
                command = [sys.executable, script, "--case", name, f"{own}/out"]
                if subprocess.run(command, cwd=folder, env=environment).returncode:
                    failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
