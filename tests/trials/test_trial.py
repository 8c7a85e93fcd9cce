import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.data.demo_scenes import write_demo_scenes
from boxpaint.data.holdout import with_validation
from boxpaint.evaluation.metrics.average_precision import Mark, Precision, average_precision
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS
from boxpaint.trials.copy_paste import copy_paste
from boxpaint.trials.detector import Detector, load_resnet
from boxpaint.trials.result import PASTED, REAL, SYNTHETIC, Trial
from boxpaint.trials.trial import _side_by_side
from boxpaint.trials.windows import WINDOW, Example, Windows


def squares(count, seed=0):
    """A red and a blue square on grey, of classes 0 and 1."""
    random, examples = np.random.default_rng(seed), []
    for _ in range(count):
        pixels, boxes = np.full((150, 220, 3), 128, np.uint8), []
        for colour, left in zip([(255, 0, 0), (0, 0, 255)], random.permutation([5, 110]), strict=True):
            x, y, side = left + random.integers(60), random.integers(5, 105), random.integers(24, 40)
            pixels[y : y + side, x : x + side] = colour
            boxes.append(np.divide((x, y, x + side, y + side), (220, 150) * 2))
        examples.append(Example(pixels, np.array(boxes), np.arange(2)))
    return examples


def assert_boxes_cover_the_squares(pixels, boxes, labels, slack):
    redness, unboxed = pixels[..., 0] - pixels[..., 2], np.ones(pixels.shape[:2], bool)
    for (x0, y0, x1, y1), label in zip(boxes.round().astype(int), labels, strict=True):
        assert (redness[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1] * (1 - 2 * label) > 0.3).all()
        unboxed[max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1] = False
    assert (np.abs(redness[unboxed]) > 0.3).sum() <= slack


def test_a_window_s_boxes_follow_its_pixels():
    windows, random, seen = Windows(squares(4), mirror=True), np.random.default_rng(0), 0
    for _ in range(40):
        image, objects = windows.draw(random)
        assert image.shape == (3, WINDOW, WINDOW)
        boxes, labels = objects["boxes"].numpy(), objects["labels"].numpy()
        assert_boxes_cover_the_squares(image.permute(1, 2, 0).numpy(), boxes, labels, slack=0.4 * 50**2)
        seen += len(labels)
    assert seen > 35


@pytest.mark.parametrize("match_rings", [False, True])
def test_pasted_boxes_hold_their_objects(match_rings):
    for pixels, boxes, labels in copy_paste(squares(4), 5, match_rings):
        assert len(labels) > 5
        assert_boxes_cover_the_squares(pixels / 255, boxes * (220, 150, 220, 150), labels, slack=0)


def test_the_detector_learns():
    detector, unseen = Detector(load_resnet(), "ab", 0, torch.device("cpu")), squares(6, seed=1)
    detector.fit([Windows(squares(12), mirror=True)], 60, lambda: None)
    truth = [
        Mark(at, name, box)
        for at, each in enumerate(unseen)
        for name, box in zip("ab", each.boxes, strict=True)
    ]
    assert average_precision(truth, detector.detect(unseen), "ab").ap50 > 0.8


def result(real, pasted, synthetic, boxes=200):
    arms = {REAL: real, PASTED[0]: real, PASTED[1]: pasted, SYNTHETIC: synthetic}
    runs = {arm: [Precision(ap / 100, 1, 1, {"<b>": ap / 100}) for ap in aps] for arm, aps in arms.items()}
    return Trial(runs, "test", 10, {"<b>": boxes}, 5)


def test_the_verdict_tells_differences_from_noise():
    low, high = [49, 50, 51], [54, 55, 56]
    assert result(low, low, high).noise == pytest.approx(2.306 * (2 / 3) ** 0.5, abs=1e-3)
    for trial, words in [
        (result(low, low, high), ["helps: +5.0", "It beats"]),
        (
            result(low, high, [50, 51, 52]),
            ["no clear difference: +1.0", "loses to the better copy-paste: -4.0"],
        ),
        (result(high, high, low), ["hurts: -5.0"]),
        (result(low, high, high, boxes=9), ["cannot be told from", "so few boxes"]),
        (result([50], [50], [90]), ["No verdict"]),
    ]:
        assert all(each in str(trial) for each in words), trial
    assert "<b>" not in result(low, low, high)._repr_html_()


@pytest.fixture
def other_scenes(tmp_path):
    write_demo_scenes(tmp_path / "other", count=3, seed=7)
    return tmp_path / "other"


def test_the_command_repeats_exactly(cli, scenes, other_scenes, monkeypatch):
    monkeypatch.setattr("boxpaint.trials.trial._PASTED_PICTURES", 4)
    monkeypatch.setattr("boxpaint.trials.trial.average_precision", lambda _, found, classes: found)
    # Two steps find nothing, so the weights stand in for the scores.
    monkeypatch.setattr(Detector, "detect", weights_as_scores)
    first, second = (cli("trial", scenes, other_scenes, "--steps=2", "--seeds=1", "--json") for _ in "12")
    assert first[0] == 0 and first[1] == second[1]
    report = json.loads(first[1])
    assert report["split"] == "val" and report["arms"]["synthetic"]["gain"] != 0


def weights_as_scores(detector, _):
    score = float(detector._network.backbone.narrow.weight.detach().sum())
    return Precision(score, score, score, dict.fromkeys(detector._classes, score))


def test_one_failure_stops_the_other_detectors():
    def run(job, after_step):
        while job:
            after_step()
        raise ValueError("first")

    threads = torch.get_num_threads()
    with pytest.raises(ValueError, match="first"):
        _side_by_side(run, [0, 1, 1], 10**12, torch.device("cpu"))
    assert torch.get_num_threads() == threads


def test_leaks_are_refused(scenes, tiny_run, other_scenes, tmp_path):
    dataset = with_validation(boxpaint.read_dataset(scenes))
    scored = max(dataset.splits["val"], key=lambda each: len(each.layout.objects))
    for name, sign in [
        ("copy.png", "is among its training pictures"),
        ("saved-again.jpg", "has the same boxes"),
    ]:
        (folder := tmp_path / name[:4] / "images").mkdir(parents=True)
        if name == "copy.png":
            shutil.copyfile(scored.path, folder / name)
        else:
            Image.open(scored.path).save(folder / name)
        WRITERS["yolo"].write(
            folder.parent, [Record(folder / name, scored.layout, scored.size)], dataset.classes, {}
        )
        with pytest.raises(BoxpaintError, match=f"{scored.path.name} {sign}"):
            boxpaint.trial(scenes, folder.parent, steps=1, seeds=1)

    # The generator learned from the pictures that this dataset is scored on.
    splits = {"train": boxpaint.read_dataset(other_scenes).splits["train"], "test": dataset.splits["train"]}
    swapped = replace(dataset, splits=splits)
    boxpaint.synthesize(tiny_run, swapped, tmp_path / "made", count=1, check=False)
    with pytest.raises(BoxpaintError, match="was seen by it or by its generator"):
        boxpaint.trial(swapped, tmp_path / "made", steps=1, seeds=1)


def test_mistakes_are_named(cli, scenes, other_scenes):
    for arguments, cause in [
        ([scenes, scenes], "is among its training pictures"),
        ([other_scenes, scenes], "no pictures to score on"),
        ([scenes, other_scenes, "--split=train"], "unknown split 'train'"),
        ([scenes, other_scenes, "--keep=sky"], "unknown class"),
    ]:
        code, _, said = cli("trial", *arguments, "--steps=1")
        assert (code, cause in said) == (2, True), said
