"""How fast and how large evaluation is, and whether its scores behave. Run it on an idle Linux machine:

python benchmarks/metrics.py speed DATA     FID, KID, IS, precision and recall, against torchmetrics and prdc
python benchmarks/metrics.py memory         peak memory at two shares of the paper's protocol, and its growth
python benchmarks/metrics.py spoil DATA     real pictures, blurred or paired with the wrong layouts
python benchmarks/metrics.py adherence DATA --size 64   the probe on real, soft and unacceptable pictures
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import typer
from PIL import Image, ImageDraw, ImageFilter

import boxpaint
from boxpaint.data.images import open_rgb
from boxpaint.data.transforms import Transform
from boxpaint.evaluation.extractors import KINDS, Parts, load_network
from boxpaint.evaluation.pictures import Pictures, some_of
from boxpaint.evaluation.probe import fit_probe, mean_accuracy
from boxpaint.evaluation.result import aligned, number
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS
from boxpaint.pretrained import load_timm

app = typer.Typer(help=__doc__, add_completion=False, rich_markup_mode=None)

SIZE = (128, 128)
PAPER_LAYOUTS, PAPER_SAMPLES, PAPER_BOXES = 3097, 5, 5.62
CLASSES = [f"class {index}" for index in range(171)]


def squashed(path: Path) -> Image.Image:
    return Transform(SIZE).picture(open_rgb(path))


@app.command()
def speed(data: Path, count: int = 64) -> None:
    """Both sides load the network and decode the pictures. Only Boxpaint also scores the real floor."""
    from prdc import compute_prdc
    from torchmetrics.image.fid import FrechetInceptionDistance
    from torchmetrics.image.inception import InceptionScore
    from torchmetrics.image.kid import KernelInceptionDistance

    class Inception(torch.nn.Module):
        num_features = 2048

        def __init__(self, logits: bool = False) -> None:
            super().__init__()
            self.network, self.logits = load_timm(KINDS["tv-inception"].source, ""), logits

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            x = F.interpolate(pixels / 127.5 - 1, 299, mode="bilinear")
            return self.network.forward_head(self.network.forward_features(x), pre_logits=not self.logits)

    def batches(paths: list[Path]) -> tuple[torch.Tensor, ...]:
        return torch.from_numpy(np.array([squashed(path) for path in paths])).permute(0, 3, 1, 2).split(8)

    Inception()(torch.zeros(1, 3, *SIZE))
    dataset = boxpaint.read_dataset(data)
    real = some_of(dataset.splits["val"], count).paths
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as os.environ["BOXPAINT_CACHE"],
    ):
        generated = [Path(folder, f"{path.stem}.png") for path in real]
        for path, other in zip(generated, dataset.splits["train"].paths, strict=False):
            squashed(other).save(path)
        for label in "empty cache", "real features cached":
            start = time.perf_counter()
            ours = boxpaint.evaluate(folder, dataset, metrics=["fid", "kid", "is", "precision", "recall"])
            print(f"boxpaint, {label}: {time.perf_counter() - start:.1f} s")
        print(ours.scores)

        start = time.perf_counter()
        real_batches, generated_batches = batches(real), batches(generated)
    fid, kid = FrechetInceptionDistance(Inception()), KernelInceptionDistance(Inception(), subset_size=count)
    score = InceptionScore(Inception(logits=True), splits=5)
    for one, other in zip(real_batches, generated_batches, strict=True):
        for metric in fid, kid:
            metric.update(one, real=True)
            metric.update(other, real=False)
        score.update(other)
    print(fid.compute(), kid.compute()[0], score.compute()[0])
    print(f"torchmetrics' FID, KID and IS: {time.perf_counter() - start:.1f} s")
    network = Inception()  # torchmetrics has no precision and recall of pictures
    features = [torch.cat(list(map(network, each))).numpy() for each in (real_batches, generated_batches)]
    print(compute_prdc(*features, 5))
    print(f"with precision and recall by prdc: {time.perf_counter() - start:.1f} s")


@app.command()
def memory(small: int = 194, large: int = 774) -> None:
    """The counts are layouts. Each is scored in a fresh process."""
    peaks = []
    for layouts in small, large:
        command = [sys.executable, __file__, "peak", str(layouts)]
        peaks.append(float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))
        print(f"{layouts * PAPER_SAMPLES:,} pictures: {peaks[-1]:,.0f} MB")
    growth = (peaks[1] - peaks[0]) / (large - small)
    print(f"{growth / PAPER_SAMPLES * 1000:.0f} kB a picture, with its crops")
    whole = peaks[1] + growth * (PAPER_LAYOUTS - large)
    print(f"{PAPER_LAYOUTS * PAPER_SAMPLES:,} pictures, extrapolated: {whole:,.0f} MB")


@app.command(hidden=True)
def peak(layouts: int) -> None:
    """Networks of the protocol's sizes stay in memory, but a cheap projection gives the 2,048 features."""
    from torchvision.models import resnext101_32x8d

    picture = Image.effect_mandelbrot((256, 256), (-2, -1, 1, 1), 50).convert("RGB")
    held = [load_network(kind, torch.device("cpu")) for kind in ("tv-inception", "detector")]
    for network in held:
        network([picture] * 4)
    held.append(resnext101_32x8d())
    projection = torch.nn.Linear(192, 2048)
    parts = Parts(
        projection, lambda _, x: projection(F.interpolate(x, 8).flatten(1) / 255), lambda x: x[:, :1008]
    )
    for kind in "fid-inception", "resnext101":
        KINDS[kind] = replace(KINDS["resnet18"], side=48, load=lambda *_: parts)

    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        os.environ["BOXPAINT_CACHE"] = str(root / "cache")
        picture.save(root / "picture.jpg")
        random = np.random.default_rng(0)
        (root / "generated").mkdir()
        for split, count in ("train", layouts * PAPER_SAMPLES), ("val", layouts):
            (images := root / "data" / split / "images").mkdir(parents=True)
            records = [
                Record(images / f"{split}{at}.jpg", random_layout(random), picture.size)
                for at in range(count)
            ]
            for record in records:
                record.path.hardlink_to(root / "picture.jpg")
            WRITERS["coco"].write(images.parent, records, CLASSES, {})
        for record in records:
            for sample in range(PAPER_SAMPLES):
                (root / "generated" / f"{record.path.stem}_{sample}.jpg").hardlink_to(root / "picture.jpg")
        metrics = ["is", "precision", "scene-fid", "crop-precision"]
        boxpaint.evaluate(root / "generated", root / "data", protocol="lama", metrics=metrics)
    print(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6)


def random_layout(random: np.random.Generator) -> boxpaint.Layout:
    corners = random.random((int(PAPER_BOXES + random.random()), 4)) * 0.4 + (0, 0, 0.6, 0.6)
    return boxpaint.Layout(
        objects=[boxpaint.Object(label=random.choice(CLASSES), box=tuple(box)) for box in corners]
    )


@app.command()
def spoil(data: Path, count: int = 64) -> None:
    dataset = boxpaint.read_dataset(data)
    paths = some_of(dataset.splits["val"], count).paths

    def scores(pictures: list[Image.Image], metrics: list[str]) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            for path, picture in zip(paths, pictures, strict=True):
                picture.save(Path(folder, f"{path.stem}.png"))
            sides = {"tv-inception": 160, "dinov2": 112}
            return boxpaint.evaluate(folder, dataset, metrics=metrics, sides=sides).scores

    def show(heading: str, rows: dict[float, dict[str, float]]) -> None:
        lines = [(str(level), *map(number, row.values())) for level, row in rows.items()]
        print(aligned([(heading, *rows[0]), *lines]))

    real, metrics = [squashed(path) for path in paths], ["fid", "kid", "fd-dinov2", "adherence"]
    blurred = {
        radius: [each.filter(ImageFilter.GaussianBlur(radius)) for each in real] for radius in (0, 1, 2, 4)
    }
    show("blur radius", {radius: scores(each, metrics) for radius, each in blurred.items()})
    moved = {share: int(share * count) for share in (0, 0.25, 0.5, 1)}
    shuffled = {share: real[:end][::-1] + real[end:] for share, end in moved.items()}
    show(
        "share shuffled",
        {share: scores(each, ["consistency", "adherence"]) for share, each in shuffled.items()},
    )


@app.command()
def adherence(data: Path, size: str = "64", network: str = "dinov2", keep: str | None = None) -> None:
    """Whole pictures are spoilt, in other ways than the crops that the probe learns from."""
    dataset = boxpaint.read_dataset(data, keep=keep and [keep])
    probe = fit_probe(dataset, size, network=load_network(network, torch.device("cpu")))
    real = Pictures.of_split("real", some_of(dataset.splits["val"], 40), probe.size)
    boxes, random = real.objects.boxes * (real.size * 2), np.random.default_rng(0)
    side = float(np.median(np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))))

    def empty(picture: Image.Image, own: np.ndarray) -> Image.Image:
        commonest = max(picture.getcolors(2**24))[1]
        for box in own:
            ImageDraw.Draw(picture).rectangle(box.astype(int).tolist(), commonest)
        return picture

    def mush(picture: Image.Image, _: np.ndarray) -> Image.Image:
        colours = np.asarray(picture.resize((4, 4), Image.Resampling.BOX).resize(real.size))
        blotches = Image.fromarray(random.normal(0, 25, (24, 24)).astype(np.float32)).resize(real.size)
        mixed = colours + np.asarray(blotches)[..., None] + random.normal(0, 4, colours.shape)
        return Image.fromarray(mixed.clip(0, 255).astype(np.uint8))

    kinds = {
        "real": lambda picture, _: picture,
        "soft": lambda picture, _: picture.filter(ImageFilter.GaussianBlur(max(side / 30, 0.5))),
        "blurred": lambda picture, _: picture.filter(ImageFilter.GaussianBlur(max(side / 4, 2))),
        "empty": empty,
        "mush": mush,
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, spoilt in kinds.items():
            images = (spoilt(each, boxes[real.objects.owners == at]) for at, each in enumerate(real))
            scores = probe.judge(real.like(name, Path(folder, f"{name}.rgb"), images), 40)
            print(f"{name} {mean_accuracy(scores):.2f}", end="  ")
    print(f"median box {side:.1f} px")


if __name__ == "__main__":
    app()
