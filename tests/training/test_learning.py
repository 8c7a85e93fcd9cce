"""Training with the default recipe makes pictures follow their boxes."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import boxpaint
from boxpaint import Layout, Object
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS
from boxpaint.registry import LOSS_TERMS

COLOURS = {"red": (220, 30, 30), "blue": (30, 30, 220), None: (120, 160, 120)}
SIDE = 32
HINGE_ALONE = {f"objective.{name}_weight": 0 for name in (*LOSS_TERMS, "class")}


def two_squares(random):
    """A red and a blue square in two of the four quarters, so that position says nothing of class."""
    objects = []
    for label, quarter in zip(("red", "blue"), random.permutation(4), strict=False):
        x, y = np.array(divmod(quarter, 2)) * 16 + random.integers(5, size=2)
        objects.append(Object(label=label, box=np.array([x, y, x + 12, y + 12]) / SIDE))
    return Layout(objects=objects)


def drawn(layout):
    image = Image.new("RGB", (SIDE, SIDE), COLOURS[None])
    for each in layout.objects:
        ImageDraw.Draw(image).rectangle(
            (np.array(each.box) * SIDE - (0, 0, 1, 1)).tolist(), COLOURS[each.label]
        )
    return image


def nearest_colours(images):
    pixels = np.stack(images).astype(float)[..., None, :]
    return np.linalg.norm(pixels - list(COLOURS.values()), axis=-1).argmin(-1)


def overlap_with_boxes(model, layouts):
    """The worse class's intersection over union, between the pixels of its colour and its boxes."""
    painted, wanted = nearest_colours(model.generate(layouts)), nearest_colours(list(map(drawn, layouts)))
    return min(
        ((painted == c) & (wanted == c)).sum() / ((painted == c) | (wanted == c)).sum() for c in (0, 1)
    )


@pytest.mark.parametrize(
    ("steps", "changes"),
    [(60, {}), (250, HINGE_ALONE)],
    ids=["as it comes", "hinge alone"],
)
def test_pictures_come_to_follow_their_boxes(tmp_path, steps, changes):
    random, writer = np.random.default_rng(0), WRITERS["coco"]
    folder = tmp_path / "squares" / writer.image_folder
    folder.mkdir(parents=True)
    records = [Record(folder / f"{index}.png", two_squares(random), (SIDE, SIDE)) for index in range(64)]
    for record in records:
        drawn(record.layout).save(record.path)
    writer.write(folder.parent, records, ["red", "blue"], {})

    unseen = [two_squares(random) for _ in range(32)]
    options = {
        "size": SIDE,
        "device": "cpu",
        "settings": {"generator.width": 8, "discriminator.maps": 3, "validation.share": 0, **changes},
    }
    before, after = (
        boxpaint.load(boxpaint.train(folder.parent, tmp_path / f"{count}", steps=count, **options))
        for count in (1, steps)
    )
    assert overlap_with_boxes(before, unseen) < 0.3
    assert overlap_with_boxes(after, unseen) > 0.6
