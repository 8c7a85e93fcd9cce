"""The command line beside the API: `--help`, and painting many pictures.

    python benchmarks/command_line.py [MODEL] [--pictures 5000]

Both are timed as whole processes, start-up included. The API keeps its pictures in memory, and the command
writes PNG files, labels and a contact sheet.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import boxpaint
from boxpaint.formats.layout_file import write_layouts

API = """
import sys, boxpaint
model = boxpaint.load(sys.argv[1])
model.generate((model.examples * int(sys.argv[2]))[: int(sys.argv[2])])
"""


def seconds(*arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", nargs="?", default="cells")
    parser.add_argument("--pictures", type=int, default=500)
    options = parser.parse_args()
    print(f"--help: {min(seconds('-m', 'boxpaint', '--help') for _ in range(3)):.2f} s")
    with TemporaryDirectory() as folder:
        layouts, out, count = Path(folder, "layouts.json"), Path(folder, "out"), options.pictures
        write_layouts(layouts, (boxpaint.load(options.model, "cpu").examples * count)[:count])
        api = seconds("-c", API, options.model, count)
        command = seconds("-m", "boxpaint", "generate", options.model, layouts, "--out", out)
    print(f"{count:,} pictures: API {api:.1f} s, command {command:.1f} s, ratio {command / api:.2f}")


if __name__ == "__main__":
    main()
