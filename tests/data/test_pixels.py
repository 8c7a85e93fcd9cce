import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from formats.exports import export
from PIL import Image

from boxpaint import BoxpaintError, read_dataset
from boxpaint.data import pixels
from boxpaint.data.pixels import load_pixels
from boxpaint.runtime.cache import cache_folder
from boxpaint.size import Size

SIZE = Size(48, 32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BOXPAINT_CACHE", str(tmp_path / "cache"))
    export("COCO", tmp_path / "set")
    for seed, file in enumerate(sorted(tmp_path.rglob("*.jpg"))):
        Image.fromarray(np.random.default_rng(seed).integers(256, size=(40, 80, 3), dtype=np.uint8)).save(
            file
        )
    return tmp_path / "set"


def load(folder, size=SIZE):
    return load_pixels(read_dataset(folder).splits["train"], size)


def test_pixels_are_the_squashed_pictures_in_order(folder):
    expected = [Image.open(folder / f"images/{n}.jpg").resize(SIZE, Image.Resampling.BILINEAR) for n in "123"]
    array = load(folder).array
    np.testing.assert_array_equal(array, np.stack(expected))
    assert isinstance(array, np.memmap)
    assert not array.flags.writeable


def test_a_copy_of_the_dataset_is_not_decoded_again(folder, monkeypatch):
    key = load(folder).key
    monkeypatch.delattr(pixels, "open_rgb")
    assert load(shutil.copytree(folder, folder.with_name("copy"))).key == key


def test_the_key_follows_content_and_size(folder):
    keys = {load(folder).key, load(folder, Size(32, 48)).key}
    shutil.copy2(folder / "images/2.jpg", folder / "images/1.jpg")
    changed = load(folder)
    assert len(keys | {changed.key}) == 3
    np.testing.assert_array_equal(changed.array[0], changed.array[1])


@pytest.mark.parametrize("ending", ["rgb", "digest", "crc32"])
@pytest.mark.parametrize(
    "damage", [lambda old: old[:5], lambda old: bytes(len(old)), lambda old: b"\xff" * 32]
)
def test_a_damaged_cache_file_is_made_again(folder, ending, damage):
    first = load(folder)
    expected, file = np.array(first.array), next(cache_folder().rglob(f"*.{ending}"))
    file.write_bytes(damage(file.read_bytes()))
    again = load(folder)
    np.testing.assert_array_equal(again.array, expected)
    assert again.key == first.key


def test_a_cache_that_cannot_be_written_is_named(folder):
    split = read_dataset(folder).splits["train"]
    cache_folder().mkdir(exist_ok=True)
    (cache_folder() / "pixels").touch()
    with pytest.raises(BoxpaintError, match="Set BOXPAINT_CACHE"):
        load_pixels(split, SIZE)


def test_every_truncated_picture_is_named_and_nothing_is_cached(folder):
    for file in (folder / "images/1.jpg", folder / "images/3.jpg"):
        file.write_bytes(file.read_bytes()[:-500])
    with pytest.raises(BoxpaintError, match=r"1\.jpg: .*truncated.*\n.*3\.jpg"):
        load(folder)
    assert not list(cache_folder().rglob("*.rgb*"))


def test_a_picture_removed_after_reading_is_named(folder):
    split = read_dataset(folder).splits["train"]
    split.paths[1].unlink()
    with pytest.raises(BoxpaintError, match=r"2\.jpg"):
        load_pixels(split, SIZE)


def test_a_full_disk_is_an_error_with_a_way_out(folder, monkeypatch):
    usage = shutil.disk_usage(folder)._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(BoxpaintError, match="BOXPAINT_CACHE"):
        load(folder)


def test_deep_pictures_share_their_datasets_scale(folder):
    files = [folder / "dark.png", folder / "bright.png"]
    for file, level in zip(files, (819, 4095), strict=True):
        Image.fromarray(np.full((8, 8), level, np.uint16)).save(file)
    split = replace(read_dataset(folder).splits["train"], files=list(map(str, files)))
    for levels, expected in ((0, 4095), [51, 255]), ((0, 65535), [3, 16]):
        assert (
            load_pixels(replace(split, levels=(levels, (0, 1))), SIZE).array[:, 0, 0, 0].tolist() == expected
        )


def test_only_abandoned_partial_files_are_cleared(folder):
    load(folder)
    old, new = (cache_folder() / f"pixels/.{name}.features.7.partial" for name in "ab")
    old.touch()
    new.touch()
    os.utime(old, (0, 0))
    load(folder)
    assert (old.exists(), new.exists()) == (False, True)
