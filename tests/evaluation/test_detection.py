"""Average precision, results files, and matching a detector's classes."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.evaluation.metrics.average_precision import Mark, average_precision


def test_average_precision_by_hand():
    truth = [Mark(0, "a", (0, 0, 1, 1)), Mark(1, "a", (0, 0, 1, 1)), Mark(1, "unscored", (0, 0, 1, 1))]
    assert average_precision(truth, truth, ["a", "absent"])[:3] == pytest.approx((1, 1, 1))
    assert average_precision(truth, [], ["a"])[:3] == (0, 0, 0)
    # A false alarm, then one of two at IoU 0.62: precision 1/2 up to recall 1/2, at 3 thresholds of 10.
    found = [Mark(2, "a", (0, 0, 1, 1), 0.9), Mark(0, "a", (0, 0, 1, 0.62), 0.8)]
    ap50 = 51 / 101 / 2
    assert average_precision(truth, found, ["a"])[:3] == pytest.approx((0.3 * ap50, ap50, 0))


@pytest.fixture
def perfect(dataset):
    """The dataset's boxes as results, with its own ids."""
    document = json.loads((dataset.path / "annotations.json").read_text())
    return [each | {"score": 1} for each in document["annotations"]]


@pytest.fixture
def score(copies, dataset, tmp_path):
    def run(results, **options):
        (file := tmp_path / "results.json").write_text(json.dumps(results))
        return boxpaint.evaluate(copies, dataset, metrics=["detection"], detections=file, **options).scores

    return run


def test_a_results_file_may_name_pictures_and_classes_or_number_them(score, perfect, dataset):
    assert score(perfect) == pytest.approx(
        {f"{part}{boxes}-from-file": 1 for part in ("ap", "ap50", "ap75") for boxes in ("", "-filtered")}
    )
    assert set(score([]).values()) == {0}
    named = [
        {"image_id": record.path.stem, "category_id": each.label, "bbox": bbox, "score": 0.5}
        for record in dataset.splits["train"]
        for each in record.layout.objects
        for bbox in [(512 * (each.box - np.array([0, 0, *each.box[:2]]))).tolist()]
    ]
    assert score(named, sides={"detector": 512})["ap-from-file"] == pytest.approx(1)
    with pytest.raises(BoxpaintError, match=r"outside their pictures.*--side detector=512"):
        score(named)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 999}, "image_id '999' is not a scored picture"),
        ({"category_id": 999}, "the dataset's own id"),
        ({"bbox": [0.1, 0.1, 0.5, 0.5]}, "in pixels"),
        ({"bbox": [10, 10, -5, 5]}, "width, height"),
        ({"bbox": [1, 2, 3]}, "not a COCO results file"),
        ({"score": "nan"}, "not a COCO results file"),
    ],
)
def test_a_bad_results_file_is_named(score, perfect, change, message):
    with pytest.raises(BoxpaintError, match=rf"results\.json.*{message}"):
        score([each | change for each in perfect])


def test_ids_that_could_mean_two_pictures_are_refused(score, perfect, copies, dataset):
    document = json.loads((dataset.path / "annotations.json").read_text())
    for image in document["images"]:
        image["id"] = 81 - image["id"]
    (copies / "annotations.json").write_text(json.dumps(document))
    with pytest.raises(BoxpaintError, match="which differ"):
        score(perfect)


def test_names_in_quotes_settle_what_numbers_leave_open(score, perfect, dataset):
    """Here `0005.png` has the id 6, so that 5 could mean either of two pictures."""
    some = [each for each in perfect if each["image_id"] < 80]
    with pytest.raises(BoxpaintError, match=r"which differ.*in quotes"):
        score(some, split="train")
    named = [each | {"image_id": f"{each['image_id'] - 1:04}"} for each in some]
    assert score(named, split="train")["ap-from-file"] > 0.9


def test_a_detector_is_matched_by_class_name(copies, dataset, networks):
    options = {"networks": {"detector": networks["detector"]}, "sides": {"detector": 32}, "split": "train"}
    result = boxpaint.evaluate(copies, dataset, metrics=["detection"], layouts=20, **options)
    name, details = next(iter(result.details.items()))
    assert name.startswith("ap-detector-")
    assert (set(details["classes"]), details["unscored"]) == (set(dataset.classes[:2]), dataset.classes[2:])
    assert dataset.classes[2] in result.remarks()[-1]


def test_the_benchmark_agrees_with_pycocotools_on_the_official_file(real_data, tmp_path):
    dataset = boxpaint.read_dataset(real_data / "coco-stuff-200", benchmark="coco-stuff")
    official = COCO(real_data / "coco-stuff-200/annotations/instances_val2017.json")
    ids = [int(path.stem) for path in dataset.splits["val"].paths]
    truth = official.loadAnns(official.getAnnIds(ids))
    assert any(each["iscrowd"] for each in truth)
    random, at_real_size, at_512 = np.random.default_rng(0), [], []
    for each in truth * 2:
        image, bbox = official.imgs[each["image_id"]], np.array(each["bbox"], float)
        bbox += random.normal(0, 0.07, 4) * np.tile(bbox[2:], 2)
        found = {"image_id": each["image_id"], "category_id": each["category_id"], "score": random.random()}
        at_real_size.append(found | {"bbox": bbox.tolist()})
        at_512.append(found | {"bbox": (512 * bbox / ([image["width"], image["height"]] * 2)).tolist()})
    theirs = COCOeval(official, official.loadRes(at_real_size), "bbox")
    theirs.params.imgIds = ids
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()

    for file in dataset.splits["val"].files:
        Image.new("RGB", (32, 32)).save(tmp_path / f"{Path(file).stem}_0.png")
    (file := tmp_path / "results.json").write_text(json.dumps(at_512))
    ours = boxpaint.evaluate(
        tmp_path, dataset, metrics=["detection"], detections=file, sides={"detector": 512}
    )
    assert list(ours.scores.values())[:3] == pytest.approx(theirs.stats[:3], abs=1e-6)
    assert 0 < ours.scores["ap-filtered-from-file"] < ours.scores["ap-from-file"] < 1
    assert "sky-other" in ours.details["ap-from-file"]["unscored"]
