import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tiny
import yaml
from filelock import FileLock
from PIL import Image

import boxpaint
from boxpaint.data.holdout import with_validation
from boxpaint.errors import BoxpaintError
from boxpaint.inference.model import Model
from boxpaint.layout import Layout
from boxpaint.synthesis import methods
from boxpaint.synthesis.journal import Journal

synthesize = partial(boxpaint.synthesize, check=False)  # an untrained model would fail every check


@pytest.fixture(scope="module")
def dataset(scenes):
    read = boxpaint.read_dataset(scenes)
    return replace(read, class_ids={name: 3 * at + 2 for at, name in enumerate(read.classes)})


@pytest.fixture(scope="module")
def model(dataset):
    return Model(tiny.generator(len(dataset.classes)), dataset.classes[::-1], {})


def entries(folder):
    return [json.loads(line) for line in (folder / "origins.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("label_format", ["coco", "yolo", "voc"])
def test_the_labels_describe_the_pictures(model, dataset, tmp_path, label_format):
    synthesize(model, dataset, tmp_path, count=10, label_format=label_format)
    made = boxpaint.read_dataset(tmp_path)
    assert label_format != "coco" or made.class_ids == {
        name: dataset.class_ids[name] for name in made.classes
    }
    assert label_format != "yolo" or made.yolo_names == dataset.yolo_names
    assert len(made.splits["train"]) == 10
    for record, entry in zip(made.splits["train"], entries(tmp_path), strict=True):
        layout = Layout(**entry["layout"])
        assert record.path == tmp_path / entry["file"]
        for read, sampled in zip(record.layout.objects, layout.objects, strict=True):
            assert (read.label, read.box) == (sampled.label, pytest.approx(sampled.box, abs=1e-4))
        again = np.asarray(model.generate([layout], seed=99)[0], int)
        assert np.abs(again - np.asarray(Image.open(record.path))).max() <= 1


def test_layouts_come_from_what_training_saw(model, dataset, tmp_path):
    synthesize(model, dataset, tmp_path, count=128)
    used = {origin["picture"] for entry in entries(tmp_path) for origin in entry["origins"]}
    splits = with_validation(dataset).splits
    assert len(splits["val"])
    assert used == {path.name for path in splits["train"].paths}


@pytest.mark.parametrize("damage", ["none", "torn entry", "lost picture"])
def test_resuming_gives_the_same_files(model, dataset, tmp_path, monkeypatch, damage):
    whole, resumed, add = tmp_path / "whole", tmp_path / "resumed", Journal.add
    synthesize(model, dataset, whole, count=40)

    def add_or_stop(journal, entry):
        if entry.sample == 35:
            raise KeyboardInterrupt
        add(journal, entry)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "add", add_or_stop)
        synthesize(model, dataset, resumed, count=40)
    pictures, journal = sorted(resumed.glob("images/*")), resumed / "origins.jsonl"
    if damage == "torn entry":
        journal.write_bytes(journal.read_bytes()[:-1])
    if damage == "lost picture":
        pictures[20].unlink()
    first_file = pictures[0].stat().st_ino
    for folder in (whole, resumed):
        (folder / "notes.txt").write_text("mine")

    synthesize(model, dataset, resumed, count=40)
    assert tiny.files_in(resumed) == tiny.files_in(whole)
    assert pictures[0].stat().st_ino == first_file


def test_nothing_is_overwritten(model, dataset, tmp_path):
    synthesize(model, dataset, tmp_path / "made", count=2)
    (tmp_path / "made" / "annotations.json").write_text("corrected by its owner")
    before = tiny.files_in(tmp_path)
    other_model = Model(tiny.generator(len(dataset.classes), gate_start=0.4), model.classes, {})
    request = {"model": model, "dataset": dataset, "out": tmp_path / "made", "count": 2}

    synthesize(**request)
    for change, cause in [
        ({"out": tmp_path}, "not an empty folder"),
        ({"count": 3}, "made with count 2"),
        ({"seed": 1, "label_format": "voc"}, "made with format coco, seed 0"),
        ({"model": other_model}, "another model"),
        ({"dataset": replace(dataset, class_ids={})}, "another data"),
    ]:
        with pytest.raises(BoxpaintError, match=cause):
            synthesize(**request | change)
    assert tiny.files_in(tmp_path) == before


def test_mistakes_leave_no_files(model, dataset, tmp_path):
    for change, cause in [
        ({"label_format": "yollo"}, "unknown format 'yollo'"),
        ({"count": 0}, "count: Input should be greater than 0"),
        ({"count": 10**9}, "count: Input should be less"),
        ({"min_adherence": 80}, "min_adherence"),
        ({"model": Model(tiny.generator(1), ["other"], {})}, "unknown class"),
        (
            {"dataset": replace(dataset, splits=dict.fromkeys(["val", "test"], dataset.splits["train"]))},
            "no training split",
        ),
    ]:
        with pytest.raises(BoxpaintError, match=cause):
            synthesize(**{"model": model, "dataset": dataset, "out": tmp_path / "out", "count": 1} | change)
    with FileLock(tmp_path / ".lock"), pytest.raises(BoxpaintError, match="another process"):
        synthesize(model, dataset, tmp_path, count=1)
    assert not list(tmp_path.glob("[!.]*"))


class BlindTo:
    """A probe that sees background wherever one of some classes was asked for."""

    def __init__(self, *classes):
        self.classes = classes

    def predict(self, images, layouts):
        return [[None if o.label in self.classes else o.label for o in each.objects] for each in layouts]


def test_pictures_that_fail_the_probe_are_replaced(model, dataset, tmp_path, monkeypatch):
    unseen = dataset.classes[0]
    monkeypatch.setattr(methods, "fit_probe", lambda *_: BlindTo(unseen))
    synthesize(model, dataset, tmp_path / "all", count=64)
    synthesize(model, dataset, tmp_path / "kept", count=8, min_adherence=0.75)
    passing = [
        entry["sample"]
        for entry in entries(tmp_path / "all")
        if np.mean([each["label"] != unseen for each in entry["layout"]["objects"]]) >= 0.75
    ]
    assert [entry["sample"] for entry in entries(tmp_path / "kept")] == passing[:8] != list(range(8))


def test_a_model_that_always_fails_the_probe_ends_the_run(model, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(methods, "fit_probe", lambda *_: BlindTo(*dataset.classes))
    with pytest.raises(BoxpaintError, match="512 pictures in a row failed"):
        synthesize(model, dataset, tmp_path, count=1, min_adherence=0.5)


def test_the_command_with_the_real_probe(cli, real_data, tmp_path):
    options = [
        "--count=3",
        "--format=yolo",
        "--favour-rare",
        "--no-mirror",
        "--min-adherence=0.8",
        "--method=inpaint",
    ]
    code, _, said = cli("synthesize", "cells", real_data / "bccd", "--out", tmp_path, *options)
    assert code == 0, said
    assert "Dropped " in said
    assert len(list(tmp_path.glob("labels/*.txt"))) == 3
    assert not any(origin["mirrored"] for entry in entries(tmp_path) for origin in entry["origins"])


def test_an_interrupted_version_1_dataset_resumes(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "version-1-fast"
    out = shutil.copytree(stored / "synthetic", tmp_path / "out")
    boxpaint.synthesize(stored / "run", stored / "data", out, count=4, device="cpu")
    made, expected = (
        json.loads(each.read_text())
        for each in (out / "annotations.json", stored / "synthetic-annotations.json")
    )
    assert (made["images"], made["annotations"]) == (expected["images"], expected["annotations"])
    before, after = (
        np.asarray(Image.open(each / "images/synthetic-0-000002.png"), int)
        for each in (stored / "synthetic", out)
    )
    assert np.abs(before - after).max() <= 1
    synthesize(stored / "run", stored / "data", out, count=4, device="cpu")  # and is known as finished


def test_yolo_validates_on_the_real_held_out_pictures(tiny_run, scenes, tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    synthesize(tiny_run, scenes, "~/out", count=2, label_format="yolo")
    validated = tmp_path / "out" / yaml.safe_load((tmp_path / "out/data.yaml").read_text())["val"]
    real = with_validation(boxpaint.read_dataset(scenes)).splits["val"]
    assert {each.read_bytes() for each in validated.iterdir()} == {each.read_bytes() for each in real.paths}
    assert boxpaint.read_dataset(tmp_path / "out").splits["val"].boxes == pytest.approx(real.boxes, abs=1e-4)
