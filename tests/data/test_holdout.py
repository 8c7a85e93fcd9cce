import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import boxpaint
from boxpaint.data.holdout import choose_held_out, held_out_by, with_validation
from boxpaint.formats.writers import WRITERS

VERSION_1 = Path(__file__).parents[1] / "stored" / "version-1-fast"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """200 pictures of noise. The first 40 have a class each."""
    folder, random = tmp_path_factory.mktemp("noise"), np.random.default_rng(0)
    for number in range(200):
        Image.fromarray(random.integers(256, size=(8, 8), dtype=np.uint8)).save(folder / f"{number}.bmp")
    document = {
        "images": [{"id": n, "file_name": f"{n}.bmp", "width": 8, "height": 8} for n in range(200)],
        "categories": [{"id": n, "name": f"class {n}"} for n in range(41)],
        "annotations": [{"image_id": n, "category_id": min(n, 40), "bbox": [1, 1, 4, 4]} for n in range(200)],
    }
    (folder / "annotations.json").write_text(json.dumps(document))
    return boxpaint.read_dataset(folder)


def held(dataset, held_out=None):
    return {path.name for path in with_validation(dataset, held_out).splits["val"].paths}


def only(dataset, rows):
    train = dataset.splits["train"]
    return replace(dataset, splits={"train": train.where(np.isin(range(len(train)), rows))})


def test_about_a_tenth_is_held_out_and_every_class_stays(dataset, capsys):
    train, val = with_validation(dataset).splits.values()
    assert f"holding out {len(val)} of 200" in capsys.readouterr().err
    assert 8 <= len(val) <= 24
    assert sorted(train.files + val.files) == sorted(dataset.splits["train"].files)
    assert len(set(train.labels)) == 41


def test_removing_pictures_moves_none_of_the_others(dataset):
    fewer = only(dataset, range(1, 200, 2))
    assert held(fewer) == held(dataset) & {path.name for path in fewer.splits["train"].paths}


def test_names_order_and_label_format_do_not_matter(dataset, tmp_path):
    (images := tmp_path / "JPEGImages").mkdir()
    records = [
        replace(each, path=shutil.copy(each.path, images / f"x{999 - at}.bmp"))
        for at, each in enumerate(dataset.splits["train"])
    ]
    WRITERS["voc"].write(tmp_path, records, dataset.classes, {})
    assert choose_held_out(boxpaint.read_dataset(tmp_path)) == choose_held_out(dataset)


def test_small_datasets_spare_what_they_can(dataset):
    assert list(with_validation(only(dataset, range(50, 59))).splits) == ["train"]
    assert all(len(held(only(dataset, range(start, start + 20)))) >= 2 for start in range(40, 200, 20))


def test_a_picture_in_two_splits_is_never_scored(dataset, capsys):
    parts = {"train": range(100), "val": range(98, 150), "test": range(149, 200)}
    splits = {name: only(dataset, rows).splits["train"] for name, rows in parts.items()}
    assert list(map(len, with_validation(replace(dataset, splits=splits)).splits.values())) == [100, 50, 50]
    assert "Left out of val: 2 pictures also in another split" in capsys.readouterr().err
    train = dataset.splits["train"]
    assert held(replace(dataset, splits={"train": train, "val": train})) == held(dataset)


def test_training_never_falls_back_on_one_of_two_other_splits(dataset):
    with pytest.raises(boxpaint.BoxpaintError, match="no training split, only val and test"):
        with_validation(replace(dataset, splits=dict.fromkeys(["val", "test"], dataset.splits["train"])))


@pytest.mark.parametrize("removed", [0, 1])
def test_a_version_1_model_keeps_its_tenth(removed):
    dataset = only(boxpaint.read_dataset(VERSION_1 / "data"), range(removed, 24))
    recorded = held_out_by(boxpaint.load(VERSION_1 / "run", "cpu"), dataset)
    assert held(dataset, recorded) == set((VERSION_1 / "held-out.txt").read_text().split()) != held(dataset)


def test_a_version_1_model_claims_nothing_of_another_dataset(dataset):
    model = boxpaint.load(VERSION_1 / "run", "cpu")
    model.examples.append(only(dataset, [0]).splits["train"][0].layout)  # one layout alike by chance
    assert held_out_by(model, only(dataset, [0])) is None
