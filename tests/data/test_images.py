"""Pictures, and the frames that their boxes are in."""

import numpy as np
import pytest
from formats.exports import SCENE, contents, export, noted, picture, put, voc_text
from PIL import Image, ImageOps

from boxpaint import BoxpaintError, read_dataset
from boxpaint.data import images
from boxpaint.data.images import open_rgb
from boxpaint.layout import MAX_OBJECTS


def phone_photo(path, orientation):
    """Save a bright patch on black. Give the size and the patch's box, as stored and as shown."""
    stored, exif = Image.new("L", (80, 40)), Image.Exif()
    stored.paste(255, (48, 8, 72, 16))
    exif[0x0112] = orientation
    stored.save(path, exif=exif, quality=100, lossless=True)
    with Image.open(path) as opened:
        shown = ImageOps.exif_transpose(opened).convert("L")
    return {"stored": (stored.size, bright_box(stored)), "shown": (shown.size, bright_box(shown))}


def bright_box(image):
    return image.convert("L").point(lambda value: value > 128).getbbox()


def assert_boxes_on_patches(folder):
    for record in read_dataset(folder).splits["train"]:
        upright = open_rgb(record.path)
        assert (upright.size, bright_box(upright)) == (record.size, next(record.pixel_boxes())[1])


@pytest.mark.parametrize(("suffix", "shrinking"), [("jpg", 2), ("png", 1)])
def test_a_thumbnail_is_upright_and_no_smaller_than_asked(tmp_path, suffix, shrinking):
    size, box = phone_photo(tmp_path / f"turned.{suffix}", 6)["shown"]
    small = open_rgb(tmp_path / f"turned.{suffix}", least_side=11)
    assert np.multiply([*small.size, *bright_box(small)], shrinking).tolist() == [*size, *box]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("frame", ["stored", "shown"])
def test_boxes_land_on_their_objects_in_every_exif_orientation(tmp_path, frame, suffix):
    for orientation in range(1, 9):
        frames = phone_photo(tmp_path / f"{orientation}.{suffix}", orientation)
        assert bright_box(open_rgb(tmp_path / f"{orientation}.{suffix}")) == frames["shown"][1]
        put(tmp_path / f"{orientation}.xml", voc_text([("patch", frames[frame][1])], frames[frame][0]))
    assert_boxes_on_patches(tmp_path)
    assert noted(read_dataset(tmp_path), "EXIF") == (7 if frame == "stored" else 0)


@pytest.mark.parametrize(
    ("box_frame", "size"), [("stored", (0, 0)), ("shown", (0, 0)), ("stored", (40, 80)), ("shown", (80, 40))]
)
def test_a_box_that_fits_only_one_frame_settles_an_absent_or_wrong_size(tmp_path, box_frame, size):
    frames = phone_photo(tmp_path / "1.jpg", 6)
    put(tmp_path / "1.xml", voc_text([("patch", frames[box_frame][1])], size))
    assert_boxes_on_patches(tmp_path)


@pytest.mark.parametrize(
    ("size", "box", "note"),
    [
        ((160, 80), (16, 8, 80, 40), "resized"),
        ((20, 20), (8, 4, 40, 20), "stated size is wrong"),
        ((80, 40), (40, 20, 8, 4), "corners swapped"),
    ],
)
def test_repairs_of_size_and_corners(tmp_path, size, box, note):
    picture(tmp_path / "1.jpg")
    dataset = read_dataset(put(tmp_path / "1.xml", voc_text([("cat", box)], size)))
    assert (contents(dataset), noted(dataset, note)) == ({"1": SCENE["1"][:1]}, 1)


def test_a_picture_turned_without_exif_is_left_out_rather_than_guessed(tmp_path):
    picture(tmp_path / "1.jpg")
    with pytest.raises(BoxpaintError, match=r"none of its pictures.*\n.*turned since.*1\.jpg"):
        read_dataset(put(tmp_path / "1.xml", voc_text([("cat", (4, 50, 30, 78))], (40, 80))))


BOTH, PORTRAIT, LANDSCAPE = (4, 4, 30, 30), (4, 50, 30, 78), (50, 4, 78, 30)  # the frames that a box fits


@pytest.mark.parametrize(
    ("size", "boxes", "kept"),
    [
        ((40, 80), [BOTH, PORTRAIT], []),
        ((40, 80), [BOTH], []),
        ((80, 160), [BOTH], []),
        ((40, 80), [BOTH, LANDSCAPE], [BOTH, LANDSCAPE]),
        ((40, 80), [BOTH, LANDSCAPE, PORTRAIT], [LANDSCAPE]),
    ],
)
def test_swapped_sides_are_a_slip_only_where_the_boxes_show_it(tmp_path, size, boxes, kept):
    export("Pascal VOC", tmp_path, {"level": SCENE["1"]})
    for at, box in enumerate(boxes):
        picture(tmp_path / f"{at}.jpg")
        put(tmp_path / f"{at}.xml", voc_text([("cat", box)], size))
    found = contents(read_dataset(tmp_path))
    assert [objects[0][1] for stem, objects in found.items() if stem != "level"] == kept


def test_boxes_are_clipped_or_dropped_with_their_reasons(tmp_path):
    boxes = [(-4, 4, 40, 44), (90, 4, 99, 9), (8, 4, 8, 20), (8, 4, "nan", 20)]
    picture(tmp_path / "1.jpg")
    dataset = read_dataset(put(tmp_path / "1.xml", voc_text([("cat", box) for box in boxes])))
    assert contents(dataset) == {"1": [("cat", (0, 4, 40, 40))]}
    assert [noted(dataset, words) for words in ("clipped", "outside", "without area", "finite")] == [1] * 4


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([(0.1, 0.1, 0.5, 0.9)], "look like fractions"),
        ([(60, 20, 130, 55)] * 20, "20 of 20 boxes reach far outside"),
        ([(8, 4, 40, 20)] * (MAX_OBJECTS + 1), "the limit is 10,000"),
    ],
)
def test_boxes_that_cannot_be_meant_are_refused(tmp_path, boxes, cause):
    export("COCO", tmp_path, {"1": [("cat", box) for box in boxes]})
    with pytest.raises(BoxpaintError, match=cause):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("mode", "suffix", "colour", "expected"),
    [
        ("L", "jpg", 90, (90, 90, 90)),
        ("1", "png", 1, (255, 255, 255)),
        ("P", "gif", (200, 30, 10), (200, 30, 10)),
        ("RGBA", "png", (200, 0, 0, 128), (227, 127, 127)),
        ("LA", "png", (0, 0), (255, 255, 255)),
        ("CMYK", "jpg", (0, 255, 255, 0), (255, 0, 0)),
        ("F", "tif", 0.5, (128, 128, 128)),
    ],
)
def test_every_mode_gives_the_colour_that_a_person_sees(tmp_path, mode, suffix, colour, expected):
    Image.new(mode, (8, 8), colour).save(tmp_path / f"a.{suffix}")
    opened = open_rgb(tmp_path / f"a.{suffix}")
    assert opened.mode == "RGB"
    assert opened.getpixel((4, 4)) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_sixteen_bit_ramp_stays_a_ramp(tmp_path, suffix):
    Image.fromarray(np.arange(256, dtype=np.uint16)[None] * 257).save(tmp_path / f"a.{suffix}")
    assert np.asarray(open_rgb(tmp_path / f"a.{suffix}"))[0, :, 1].tolist() == list(range(256))


def test_a_file_that_is_no_picture_is_named_and_left_out(tmp_path):
    export("COCO", tmp_path)
    broken = put(tmp_path / "images/2.jpg", "<html>Not found</html>")
    dataset = read_dataset(tmp_path)
    assert list(contents(dataset)) == ["1", "3"]
    assert f"not pictures, left out: 1 ({broken})" in dataset.summary()


def test_a_picture_past_the_limit_is_refused_by_its_header(tmp_path, monkeypatch):
    export("COCO", tmp_path)
    monkeypatch.setattr(images, "MAX_PIXELS", 3_000)
    with pytest.raises(BoxpaintError, match=r"1\.jpg: has more than"):
        read_dataset(tmp_path)
