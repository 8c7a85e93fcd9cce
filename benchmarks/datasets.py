"""How fast datasets are indexed and fed to training. Run it on an idle Linux machine:

python benchmarks/datasets.py formats       every format, first and from the index cache, beside supervision
python benchmarks/datasets.py index         a COCO file of train2017's size, against json.load
python benchmarks/datasets.py growth        each format at 10,000 and 100,000 pictures
python benchmarks/datasets.py batches DATA  the pixel cache against decoding every sample
python benchmarks/datasets.py start DATA    how long a second `boxpaint train` takes to its first step
"""

import io
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer
from PIL import Image

from boxpaint.formats.index_cache import SETTLING_NANOSECONDS
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS
from boxpaint.layout import Layout, Object

app = typer.Typer(help=__doc__, add_completion=False, rich_markup_mode=None)

PICTURES, ANNOTATIONS = 118_000, 860_000
SIZE = (640, 480)
POLYGON_POINTS = 22  # brings the file to about the real one's 450 MB
CLASSES = [f"class {number}" for number in range(80)]

# Each runs in a fresh process. The time includes Boxpaint's imports, and the memory is the process's peak
# (VmHWM, because ru_maxrss starts from the parent's).
LOAD_JSON = "import json; document = json.load(open(sys.argv[1] + '/instances_train.json'))"
READ_DATASET = "import boxpaint; dataset = boxpaint.read_dataset(sys.argv[1])"
MEASURED = """
import re, sys, time
start = time.perf_counter()
{}
print(time.perf_counter() - start, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


# supervision's loader for each format that it has one for, with its paths inside the dataset.
SUPERVISION = {
    "COCO": ("from_coco", "images", "annotations.json"),
    "Pascal VOC": ("from_pascal_voc", "images", "Annotations"),
    "YOLO": ("from_yolo", "images", "labels", "data.yaml"),
    "LabelMe": ("from_labelme", "images", "images"),
    "CreateML": ("from_createml", "images", "annotations.json"),
}
TIMED = """
import sys, time
{setup}
start = time.{clock}()
count = {load}
print(count / (time.{clock}() - start), count)
"""


@app.command()
def formats(pictures: int = 10_000, cpu_time: bool = False, only: str = "") -> None:
    """Pictures a second with seven boxes each, as a Markdown table. Imports are not timed."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from formats import exports

    draw, size = random.Random(0), (exports.WIDTH, exports.HEIGHT)

    def thing() -> tuple[str, tuple[int, ...]]:
        x, y = draw.randrange(size[0] - 20), draw.randrange(size[1] - 10)
        return f"class{draw.randrange(20)}", (x, y, x + draw.randint(2, 20), y + draw.randint(2, 10))

    def rate(setup: str, load: str, folder: Path) -> str:
        code = TIMED.format(setup=setup, load=load, clock="process_time" if cpu_time else "perf_counter")
        environment = os.environ | {"BOXPAINT_CACHE": str(folder.parent / "cache")}
        command = [sys.executable, "-W", "ignore", "-c", code]
        per_second, count = subprocess.check_output(command, cwd=folder, env=environment).split()
        assert int(count) == pictures
        return f"{round(float(per_second), -2):,.0f}"

    scene = {str(number): [thing() for _ in range(7)] for number in range(1, pictures + 1)}
    print("| Format | First read | Read again | supervision |\n|---|---|---|---|")
    for name in [only] if only else sorted(exports.EXPORTERS, key=str.lower):
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary) / "dataset"
            write_pictures(folder / "images", [f"{stem}.jpg" for stem in scene], size)
            exports.EXPORTERS[name](folder, scene)
            time.sleep(SETTLING_NANOSECONDS / 1e9)  # files any fresher are not cached
            ours = "from boxpaint import read_dataset", "len(read_dataset('.').splits['train'])", folder
            cells = [name, rate(*ours), rate(*ours), ""]
            if name in SUPERVISION:
                loader, *paths = SUPERVISION[name]
                setup = "from supervision import DetectionDataset"
                cells[-1] = rate(setup, f"len(DetectionDataset.{loader}(*{paths}))", folder)
            print(f"| {' | '.join(cells)} |", flush=True)


@app.command()
def index(repeats: int = 3) -> None:
    with tempfile.TemporaryDirectory() as name:
        file = write_coco(Path(name), PICTURES)
        print(f"{PICTURES:,} pictures, {ANNOTATIONS:,} polygons, {file.stat().st_size / 1e6:.0f} MB")
        plain = measure("json.load", LOAD_JSON, name, repeats)
        ours = measure("read_dataset", READ_DATASET, name, repeats)
    print(f"{plain[0] / ours[0]:.2f} times as fast, in {ours[1] / plain[1]:.0%} of the memory")


@app.command()
def growth(repeats: int = 1) -> None:
    for format_name, count in itertools.product(WRITERS, (10_000, 100_000)):
        with tempfile.TemporaryDirectory() as name:
            if format_name == "coco":
                write_coco(Path(name), count)
            else:
                write_label_files(format_name, Path(name), count)
            measure(f"{format_name}, {count:,} pictures", READ_DATASET, name, repeats)


@app.command()
def batches(data: Path, side: int = 128, batch_size: int = 32) -> None:
    import numpy as np
    import torch

    from boxpaint import read_dataset
    from boxpaint.data.batches import Batches
    from boxpaint.data.pixels import load_pixels
    from boxpaint.size import Size

    split, size = read_dataset(data).splits["train"], Size(side, side)

    class Decoded:
        """Stands in for the cache, so that all else about a batch costs the same."""

        def __getitem__(self, at: int) -> np.ndarray:
            with Image.open(split.files[at]) as picture:
                return np.asarray(picture.convert("RGB").resize(size, Image.Resampling.BILINEAR))

    torch.set_num_threads(1)
    rates = []
    for title, pixels, steps in (("decoded", Decoded(), 30), ("cached", load_pixels(split, size).array, 500)):
        source, seconds = Batches(split, pixels, batch_size, True, 0, torch.device("cpu")), []
        for step in range(steps):
            start = time.perf_counter()
            source[step]
            seconds.append(time.perf_counter() - start)
        rates.append(batch_size / statistics.median(seconds))
        print(f"{title}: {rates[-1]:,.0f} pictures a second")
    print(f"{rates[1] / rates[0]:.1f} times as fast")


@app.command()
def start(data: Path, side: int = 128) -> None:
    """Times the whole of a one-step run, which also draws samples and saves: an upper bound."""
    with tempfile.TemporaryDirectory() as name:
        for run in ("first", "second"):
            command = ["train", str(data), "--out", f"{name}/{run}", "--size", str(side), "--steps", "1"]
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "boxpaint", *command],
                env=os.environ | {"BOXPAINT_CACHE": f"{name}/cache"},
                capture_output=True,
                check=True,
            )
            print(f"{run} run: {time.perf_counter() - began:.1f} s")


def measure(title: str, code: str, folder: str, repeats: int) -> tuple[float, float]:
    """Print and return the median seconds and peak megabytes."""
    command = [sys.executable, "-c", MEASURED.format(code), folder]
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:  # an empty one, so that each run is a first read
            output = subprocess.check_output(command, env=os.environ | {"BOXPAINT_CACHE": cache})
        runs.append(tuple(map(float, output.split())))
    seconds, peak = map(statistics.median, zip(*runs, strict=True))
    megabytes = peak * 1024 / 1e6
    print(f"{title}: {seconds:.2f} s, {megabytes:,.0f} MB", flush=True)
    return seconds, megabytes


def numbered(count: int) -> list[str]:
    return [f"{number:012d}.jpg" for number in range(count)]


def write_pictures(folder: Path, names: list[str], size: tuple[int, int] = SIZE) -> list[Path]:
    """Hard links, a thousand to a file: every header is really read, and the disk is spared."""
    folder.mkdir(parents=True)
    Image.new("RGB", size).save(jpeg := io.BytesIO(), "JPEG")
    files = [folder / name for name in names]
    for number, file in enumerate(files):
        if number % 1000:
            file.hardlink_to(files[number - number % 1000])
        else:
            file.write_bytes(jpeg.getvalue())
    return files


def write_coco(folder: Path, count: int) -> Path:
    """The fields of instances_train2017.json, written piece by piece."""
    draw = random.Random(0)
    images = [
        {
            "license": 1,
            "file_name": file.name,
            "coco_url": f"http://images.example.org/train2017/{file.name}",
            "height": SIZE[1],
            "width": SIZE[0],
            "date_captured": "2013-11-14 11:18:45",
            "flickr_url": f"http://farm4.photos.example.org/3188/2662753853_{file.name}",
            "id": number,
        }
        for number, file in enumerate(write_pictures(folder / "train", numbered(count)))
    ]
    shapes = [
        json.dumps(
            {
                "segmentation": [[round(draw.uniform(50, 480), 2) for _ in range(2 * POLYGON_POINTS)]],
                "area": draw.uniform(100, 50_000),
                "iscrowd": 0,
                "bbox": [round(draw.uniform(5, 240), 2) for _ in range(4)],
                "category_id": draw.randrange(len(CLASSES)),
            }
        ).removesuffix("}")
        for _ in range(10_000)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES)]
    file = folder / "instances_train.json"
    with file.open("w") as out:
        out.write(
            f'{{"images": {json.dumps(images)}, "categories": {json.dumps(categories)}, "annotations": ['
        )
        for number in range(ANNOTATIONS * count // PICTURES):
            ids = f'"image_id": {draw.randrange(count)}, "id": {number}'
            out.write(f"{',' if number else ''}{draw.choice(shapes)}, {ids}}}")
        out.write("]}")
    return file


def write_label_files(format_name: str, folder: Path, count: int) -> None:
    writer = WRITERS[format_name]
    layout = Layout(objects=[Object(label=CLASSES[at], box=(0.1, at / 10, 0.6, 0.9)) for at in range(7)])
    records = [
        Record(file, layout, SIZE) for file in write_pictures(folder / writer.image_folder, numbered(count))
    ]
    writer.write(folder, records, CLASSES, {})


if __name__ == "__main__":
    app()
