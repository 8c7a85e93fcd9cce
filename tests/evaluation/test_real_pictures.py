"""The hub's networks on real photographs, at small input sizes."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import tiny
from PIL import Image, ImageFilter

import boxpaint
from boxpaint.data.images import open_rgb
from boxpaint.evaluation.pictures import Pictures, some_of
from boxpaint.evaluation.probe import fit_probe, mean_accuracy
from boxpaint.size import Size


@pytest.fixture(scope="module")
def bccd(real_data):
    return boxpaint.read_dataset(real_data / "bccd")


@pytest.fixture(scope="module")
def probe(bccd):
    return fit_probe(replace(bccd, splits={"train": bccd.splits["train"]}), 64, "cpu", crops_in_all=600)


def rises(values):
    return all(a < b for a, b in pairwise(values))


def test_scores_worsen_steadily_with_blur(real_data, tmp_path):
    dataset = boxpaint.read_dataset(real_data / "coco-stuff-200", benchmark="coco-stuff")
    options = {"metrics": ["fid", "kid", "fd-dinov2"], "sides": {"tv-inception": 139, "dinov2": 70}}
    scores = []
    for radius in 0.5, 1.5, 4:
        for path in some_of(dataset.splits["val"], 24).paths:
            picture = open_rgb(path).resize((128, 128), Image.Resampling.BILINEAR)
            picture.filter(ImageFilter.GaussianBlur(radius)).save(tmp_path / f"{path.stem}.png")
        scores.append(boxpaint.evaluate(tmp_path, dataset, **options).scores)
    assert list(scores[0]) == ["fid-tv-inception-139px", "kid-tv-inception-139px", "fd-dinov2-70px"]
    for name in scores[0]:
        assert rises([each[name] for each in scores]), name


def test_adherence_falls_steadily_with_shuffled_labels(bccd, probe):
    split, scores = bccd.splits["val"], []
    for share in 1, 0.5, 0.2, 0:
        labels, random = split.labels.copy(), np.random.default_rng(0)
        moved = random.permutation(len(labels))[: int(share * len(labels))]
        labels[moved] = random.permutation(labels[moved])
        scores.append(
            mean_accuracy(probe.judge(Pictures.of_split("", replace(split, labels=labels), Size(64, 64)), 50))
        )
    assert rises(scores)
    assert scores[0] < 0.45
    assert scores[-1] > 0.85


def test_the_probe_calls_an_unpainted_box_background(bccd, probe):
    record = bccd.splits["val"][0]
    cell = boxpaint.Layout(objects=[each for each in record.layout.objects if each.label == "WBC"])
    real = open_rgb(record.path)
    plasma = Image.new("RGB", (64, 64), max(real.getcolors(2**24))[1])
    assert probe.predict([real, real, plasma], [cell, boxpaint.Layout(objects=[]), cell]) == [
        ["WBC"],
        [],
        [None],
    ]
    assert probe.predict([], []) == []


@pytest.mark.parametrize(
    ("name", "keep", "size"), [("bccd", ["RBC"], Size(64, 64)), ("pores", None, Size(600, 600))]
)
def test_adherence_of_one_class_falls_for_blur_mush_and_empty_boxes(real_data, name, keep, size):
    dataset = boxpaint.read_dataset(real_data / name, keep=keep)
    train, val = some_of(dataset.splits["train"], 40), some_of(dataset.splits["val"], 4)
    probe = fit_probe(replace(dataset, splits={"train": train}), size, "cpu", crops_in_all=1500)
    real = Pictures.of_split("real", val, size)
    layouts = [boxpaint.Layout(objects=each.objects[:12]) for each in real.layouts]

    def share(images):
        return np.mean([seen is not None for each in probe.predict(list(images), layouts) for seen in each])

    assert share(real) > 0.75
    assert share(each.filter(ImageFilter.GaussianBlur(0.5)) for each in real) > 0.75
    assert share(each.filter(ImageFilter.GaussianBlur(3)) for each in real) < 0.15
    assert share(Image.new("RGB", size, max(each.getcolors(2**24))[1]) for each in real) == 0
    untrained = boxpaint.Model(tiny.generator(1, size=(64, 64)), dataset.classes, {})
    assert share(untrained.generate(layouts)) < 0.15


def test_detr_finds_the_things_in_real_photographs(real_data):
    dataset = boxpaint.read_dataset(real_data / "coco-stuff-200", benchmark="coco-stuff")
    dataset = replace(dataset, splits={"val": some_of(dataset.splits["val"], 4)})
    result = boxpaint.evaluate(real_data / "coco-stuff-200/val2017", dataset, metrics=["detection"], size=512)
    assert 0.25 < result.scores["ap-detr-resnet-50"] == result.real["ap-detr-resnet-50"] < 0.9
