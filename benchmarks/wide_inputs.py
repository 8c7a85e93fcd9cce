"""The datasets and models of wide.py, drawn from seeds: python benchmarks/wide_inputs.py FOLDER"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import boxpaint
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS

COLOURS = {"RBC": "indianred", "WBC": "purple", "Platelets": "navy"}  # the classes of the bundled `cells`
# Pictures, their size, the objects in each, and the least and greatest side of a box as a fraction.
DATASETS = {
    "small": (100, (640, 480), 8, (0.08, 0.2)),
    "many": (10_000, (320, 240), 6, (0.08, 0.2)),
    "large": (24, (5472, 3648), 8, (0.04, 0.1)),
    "crowded": (24, (1024, 768), 500, (0.01, 0.04)),
}
SIZES = {"fast": 64, "lama": 128, "diffusion": 64}  # the presets' own on a CPU
_MOST_DRAWN = 100  # further pictures repeat these, with other bytes


def random_layout(objects, sides, seed=0):
    random = np.random.default_rng(seed)
    extents = random.uniform(*sides, (objects, 2))
    starts = random.random((objects, 2)) * (1 - extents)
    pairs = zip(random.choice(list(COLOURS), objects), np.hstack([starts, starts + extents]), strict=True)
    return boxpaint.Layout(objects=[boxpaint.Object(label=name, box=box.tolist()) for name, box in pairs])


def write_dataset(folder, count, size, objects, sides):
    """JPEG files of ellipses on a grainy ground."""
    writer, drawn, records = WRITERS["coco"], [], []
    (images := folder / writer.image_folder).mkdir(parents=True)
    grain = np.random.default_rng(0).integers(170, 200, (size[1], size[0], 1), np.uint8)
    ground = Image.fromarray(grain + np.uint8([30, 10, 15]))
    for seed in range(min(count, _MOST_DRAWN)):
        picture, layout, file = ground.copy(), random_layout(objects, sides, seed), io.BytesIO()
        for each in layout.objects:
            ImageDraw.Draw(picture).ellipse(np.multiply(each.box, size * 2).tolist(), COLOURS[each.label])
        picture.save(file, "JPEG", quality=85)
        drawn.append((file.getvalue(), layout))
    for index in range(count):
        content, layout = drawn[index % len(drawn)]
        (path := images / f"{index}.jpg").write_bytes(content + str(index).encode())
        records.append(Record(path, layout, size))
    writer.write(folder, records, list(COLOURS), {})


def write_models(folder):
    """With their starting weights, which take as long to paint with as trained ones."""
    import torch

    from boxpaint.registry import PRESETS
    from boxpaint.size import Size

    torch.manual_seed(0)
    examples = [random_layout(*DATASETS["small"][2:], seed) for seed in range(4)]
    for preset, side in SIZES.items():
        generator = PRESETS[preset](Size(side, side), [None], torch.device("cpu")).generator.build(
            len(COLOURS)
        )
        for weight in generator.parameters():  # a layer that starts at zero would hide all before it
            if weight.ndim > 1 and not weight.any():
                weight.data.normal_(std=0.02)
        boxpaint.Model(generator, list(COLOURS), {}, examples).save(folder / preset)


if __name__ == "__main__":
    root = Path(sys.argv[1])
    for name, description in DATASETS.items():
        if not (root / name).exists():
            write_dataset(root / name, *description)
    write_models(root)
