"""The tables and the plot of docs/fast.md, from the scores of recipe.py.

python benchmarks/recipe_report.py OUT
"""

import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

COLUMNS = "kid", "fd", "recall", "adherence", "backgrounds"
PLOTTED = {"kid": "KID (lower is better)", "fd": "FD-DINOv2 (lower is better)"}


def over_seeds(values):
    spread = f" ± {statistics.stdev(values):.2g}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.4g}{spread}"


def print_table(records):
    rows = defaultdict(list)
    for each in records:
        rows[each["data"], each["name"], each["step"]].append(each)
    print("| data | name | step | seconds |", " | ".join(COLUMNS), "|")
    for key, seeds in sorted(rows.items()):
        cells = [
            *map(str, key),
            *(over_seeds([each[column] for each in seeds]) for column in ("seconds", *COLUMNS)),
        ]
        print("|", " | ".join(cells), "|")


def plot(records, path):
    datasets, names = (sorted({each[key] for each in records}) for key in ("data", "name"))
    figure = Figure((8, 5.5), layout="constrained")
    grid = figure.subplots(len(PLOTTED), len(datasets), sharex=True, squeeze=False)
    for row, (column, title) in zip(grid, PLOTTED.items(), strict=True):
        for axes, data in zip(row, datasets, strict=True):
            for name in names:
                own = [each for each in records if (each["data"], each["name"]) == (data, name)]
                minutes, values = [each["seconds"] / 60 for each in own], [each[column] for each in own]
                axes.loglog(minutes, values, "o-", label=name)
            axes.set_xticks(ticks := [0.25, 1, 4, 10, 40], map(str, ticks))
            axes.grid(alpha=0.3, which="both")
        row[0].set_ylabel(title)
    for top, bottom, data in zip(grid[0], grid[-1], datasets, strict=True):
        top.set_title(data)
        bottom.set_xlabel("Minutes of one core")
    grid[0, 0].legend()
    figure.savefig(path)


if __name__ == "__main__":
    out = Path(sys.argv[1])
    records = list(map(json.loads, (out / "scores.jsonl").read_text().splitlines()))
    print_table(records)
    if timed := [each for each in records if each["minutes"]]:
        plot(timed, out / "score-against-time.png")
