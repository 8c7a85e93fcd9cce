"""The shapes of CVAT XML and LabelMe, which are not all boxes."""

import pytest
from formats.exports import contents, cvat_text, noted, pictures, put

from boxpaint import BoxpaintError, read_dataset


@pytest.mark.parametrize(
    ("shape", "box", "note"),
    [
        ('box xtl="30" ytl="10" xbr="50" ybr="30" rotation="45"', (25.86, 5.86, 54.14, 34.14), "rotated"),
        ('ellipse cx="40" cy="20" rx="10" ry="5" rotation="90"', (35, 10, 45, 30), "other shapes"),
        ('polygon points="8,4;40,5.5;10,20"', (8, 4, 40, 20), "polygons"),
        ('mask rle="1, 2" left="8" top="4" width="32" height="16"', (8, 4, 40, 20), "other shapes"),
        ('polyline points="8,4;40,20"', None, "enclose nothing"),
    ],
)
def test_cvat_shapes(tmp_path, shape, box, note):
    pictures(tmp_path, ["1"])
    dataset = read_dataset(put(tmp_path / "annotations.xml", cvat_text({"1": f'<{shape} label="cat"/>'})))
    assert (contents(dataset), noted(dataset, note)) == ({"1": [("cat", box)] if box else []}, 1)


def test_cvat_subsets_are_splits_and_tracks_are_refused(tmp_path):
    pictures(tmp_path, "12")
    text = cvat_text({"1": "", "2": ""}).replace('name="2.jpg"', 'name="2" subset="Validation"')
    assert contents(read_dataset(put(tmp_path / "annotations.xml", text)), "val") == {"2": []}
    with pytest.raises(BoxpaintError, match="CVAT for images"):
        read_dataset(put(tmp_path / "annotations.xml", "<annotations><track/></annotations>"))


@pytest.mark.parametrize(
    ("kind", "points", "box"),
    [
        ("rectangle", [[40, 4], [8, 20]], (8, 4, 40, 20)),
        ("circle", [[40, 20], [43, 24]], (35, 15, 45, 25)),
        (None, [[8, 4], [40, 5], [10, 20]], (8, 4, 40, 20)),
        ("point", [[8, 4]], None),
    ],
)
def test_labelme_shapes(tmp_path, kind, points, box):
    pictures(tmp_path, ["1"])
    shapes = [{"label": "cat", "points": points, "shape_type": kind}]
    put(tmp_path / "1.json", {"imageData": "A" * 50_000, "imagePath": "..\\old name.jpg", "shapes": shapes})
    assert contents(read_dataset(tmp_path)) == {"1": [("cat", box)] if box else []}
