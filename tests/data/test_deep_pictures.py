"""Pictures of more than 8 bits, and TIFFs with several pages or bands."""

import struct
import zlib

import numpy as np
import pytest
from formats.exports import noted, put
from PIL import Image

from boxpaint import BoxpaintError, read_dataset
from boxpaint.data.images import open_rgb
from boxpaint.data.pixels import load_pixels
from boxpaint.size import Size


def write_tiff(path, values, order="<", deflate=False):
    """A TIFF of [H, W, bands], which Pillow cannot write beyond 8 bits."""
    height, width, bands = values.shape
    data = values.astype(values.dtype.newbyteorder(order)).tobytes()
    data = zlib.compress(data) if deflate else data
    lists = struct.pack(
        f"{order}{2 * bands}H",
        *[8 * values.itemsize] * bands,
        *[3 if values.dtype.kind == "f" else 1] * bands,
    )
    start = 8 + len(lists)
    tags = {256: width, 257: height, 258: 8, 259: 8 if deflate else 1, 262: 2, 273: start, 277: bands}
    tags |= {278: height, 279: len(data), 339: 8 + 2 * bands}
    table = b"".join(
        struct.pack(f"{order}HHII", tag, *((3, bands) if tag in (258, 339) else (4, 1)), value)
        for tag, value in tags.items()
    )
    head = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}I", start + len(data))
    path.write_bytes(head + lists + data + struct.pack(f"{order}H", len(tags)) + table + bytes(4))


def write_png(path, values):
    """A PNG of 16-bit RGB."""
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    head = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], 16, 2, 0, 0, 0)
    chunks = (b"IHDR" + head, b"IDAT" + zlib.compress(rows), b"IEND")
    framed = (
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def write_pages(path, *pages):
    pages[0].save(path, save_all=True, append_images=pages[1:])


def labelled(folder):
    for file in list(folder.iterdir()):
        put(file.with_suffix(".txt"), "0 0.5 0.5 0.5 0.5")
    return read_dataset(folder)


def trained_colours(folder):
    """The colour that training sees in each picture."""
    return load_pixels(labelled(folder).splits["train"], Size(4, 4)).array[:, 0, 0].tolist()


@pytest.mark.parametrize(
    ("dtype", "values", "greys"),
    [
        (np.uint16, [50, 250], [50, 250]),
        (np.uint16, [200, 1023], [50, 255]),
        (np.uint16, [200, 4000], [12, 249]),
        (np.uint16, [200, 4000, 65_535], [1, 16, 255]),
        (np.float32, [0.2, 1.0, 1.02], [51, 255, 255]),
        (np.float32, [1.0, 200], [1, 200]),
        (np.float32, [-1, 0.2, 1, np.nan, -3e38], [0, 153, 255, 0, 0]),
        (np.float32, [1_000, 5_000], [51, 255]),
    ],
)
def test_a_dataset_has_one_scale(tmp_path, dtype, values, greys):
    for at, value in enumerate(values):
        Image.fromarray(np.full((8, 8), value, dtype)).save(tmp_path / f"{at}.tif")
    assert trained_colours(tmp_path) == [[grey] * 3 for grey in greys]


def test_a_hot_pixel_does_not_darken_the_rest(tmp_path):
    values = np.full((400, 400), 4_000, np.uint16)
    values[399, 399] = 65_535
    Image.fromarray(values).save(tmp_path / "a.png")
    assert trained_colours(tmp_path) == [[249] * 3]


def test_twelve_bit_colour_keeps_its_low_bits(tmp_path):
    values = np.full((8, 8, 3), (4_000, 2_000, 200), np.uint16)
    write_png(tmp_path / "a.png", values)
    write_tiff(tmp_path / "b.tif", values)
    write_tiff(tmp_path / "c.tif", values, ">")
    write_tiff(tmp_path / "d.tif", values, deflate=True)
    assert trained_colours(tmp_path) == [[249, 125, 12]] * 4


def test_ordinary_pictures_have_no_scale(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.tif")
    assert labelled(tmp_path).splits["train"].levels is None


def test_pages_and_bands_are_used_or_named(tmp_path):
    greys = [Image.new("L", (8, 8), grey) for grey in (10, 20, 30, 40)]
    write_pages(tmp_path / "a.tif", *greys[:3])
    write_pages(tmp_path / "b.tif", greys[0], greys[1].resize((4, 4)))
    write_tiff(tmp_path / "c.tif", np.full((8, 8, 4), (10, 20, 30, 0), np.uint8))
    write_pages(tmp_path / "d.tif", *greys)
    assert trained_colours(tmp_path) == [[10, 20, 30], [10, 10, 10], [10, 20, 30]]
    dataset = read_dataset(tmp_path)
    assert [
        noted(dataset, words) for words in ("grey pages", "first frame", "fourth band", "more pages")
    ] == [1] * 4
    with pytest.raises(BoxpaintError, match=r"d\.tif: is a TIFF with 4 pages"):
        open_rgb(tmp_path / "d.tif")


@pytest.mark.parametrize(
    ("bands", "dtype"), [(5, np.float32), (3, np.float32), (8, np.uint16), (5, np.uint8)]
)
def test_a_tiff_of_other_bands_is_not_called_damaged(tmp_path, bands, dtype):
    write_tiff(tmp_path / "a.tif", np.ones((8, 8, bands), dtype))
    with pytest.raises(BoxpaintError, match=rf"a\.tif: is a TIFF with {bands} bands"):
        labelled(tmp_path)
