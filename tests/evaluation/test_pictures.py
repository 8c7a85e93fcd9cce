"""Pairing a folder with a dataset, cropping, and the classifiers that learn from crops."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from boxpaint import BoxpaintError, Layout, Object
from boxpaint.evaluation.metrics.classifier import accuracy, cifar_resnet
from boxpaint.evaluation.pictures import BoxTable, Pictures, crops, whole_pixel_crop
from boxpaint.evaluation.protocols import PAPER_CLASSIFIER, ClassifierSettings
from boxpaint.evaluation.sources import FolderSource
from boxpaint.size import Size


def paired(dataset, folder, real, generated):
    for name in generated:
        (folder / f"{name}.png").touch()
    samples = FolderSource(folder, replace(dataset.splits["train"], files=real)).samples
    return {file: [Path(each).stem for each in own] for file, own in samples.items()}


@pytest.mark.parametrize(
    ("real", "generated", "expected"),
    [
        (["a.jpg"], ["a_10", "a_2", "sheet", "a.raw"], {"a.jpg": ["a_2", "a_10"]}),
        (["a.jpg", "a_1.jpg"], ["a", "a_1"], {"a.jpg": ["a"], "a_1.jpg": ["a_1"]}),
        (["a.jpg", "a_1.jpg"], ["a_0", "a_1", "a_1_0"], {"a.jpg": ["a_0", "a_1"], "a_1.jpg": ["a_1_0"]}),
        (["x/a.jpg", "y/a.jpg"], ["00001-a", "00000-a"], {"x/a.jpg": ["00000-a"], "y/a.jpg": ["00001-a"]}),
    ],
)
def test_pictures_are_paired_by_stem(dataset, tmp_path, real, generated, expected):
    assert paired(dataset, tmp_path, real, generated) == expected


@given(st.sets(st.from_regex(r"a(_[01]){0,3}", fullmatch=True), min_size=1), st.integers(1, 3))
def test_what_generate_writes_is_paired_whatever_the_stems(dataset, tmp_path_factory, stems, samples):
    expected = {
        f"{stem}.jpg": [f"{stem}_{k}" if samples > 1 else stem for k in range(samples)] for stem in stems
    }
    generated = [name for own in expected.values() for name in own]
    assert paired(dataset, tmp_path_factory.mktemp("folder"), list(expected), generated) == expected


def test_a_stem_of_two_pictures_is_refused(dataset, tmp_path):
    with pytest.raises(BoxpaintError, match=r"could show x/a\.jpg or y/a\.jpg"):
        paired(dataset, tmp_path, ["x/a.jpg", "y/a.jpg"], ["a"])


def test_a_crop_shows_its_box():
    image = Image.new("RGB", (80, 40), "blue")
    image.paste("red", (40, 0, 80, 20))
    objects = BoxTable(
        np.zeros(2, int), np.array([[0.6, 0, 1, 0.4], [0, 0.6, 0.001, 0.601]]), np.zeros(2, int)
    )
    assert [crop.getcolors() for crop in crops([image], objects, 8)] == [
        [(64, (255, 0, 0))],
        [(64, (0, 0, 255))],
    ]


def test_the_papers_crops_end_at_whole_pixels():
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(10, 100, 3), dtype=np.uint8))
    expected = image.crop((29, 1, 40, 8)).resize((32, 32), Image.Resampling.BICUBIC)
    assert whole_pixel_crop(image, (0.29, 0.19, 0.409, 0.85), 32) == expected
    assert whole_pixel_crop(image, (0.501, 0.51, 0.502, 0.52), 2).getcolors() == [
        (4, image.getpixel((50, 5)))
    ]


def test_the_classifier_learns_from_one_set_and_is_tested_on_the_other(tmp_path):
    def plain(name, colours, labels):
        layouts = [Layout(objects=[Object(label=label, box=(0, 0, 1, 1))]) for label in labels]
        empty = Pictures("", tmp_path, Size(32, 32), np.arange(0), layouts, ["a", "b"])
        return empty.like(name, tmp_path / name, [Image.new("RGB", (32, 32), each) for each in colours])

    train = plain("train", ["red", "blue"] * 2, "abab")
    test = plain("test", ["red", "blue", "blue", "blue"], "abba")
    before = torch.get_rng_state()
    assert accuracy(train, test, ClassifierSettings(8, 40), 0, torch.device("cpu")) == 3 / 4
    assert torch.equal(before, torch.get_rng_state())


def test_the_papers_classifier_has_the_published_size():
    parameters = sum(each.numel() for each in cifar_resnet(PAPER_CLASSIFIER.depth, 10).parameters())
    assert round(parameters / 1e6, 1) == 1.7  # He et al., table 6
