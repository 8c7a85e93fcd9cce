"""Scoring a function from layouts to pictures."""

import pytest
import tiny
import torch
from PIL import Image

import boxpaint
from boxpaint import BoxpaintError


def test_a_models_own_function_scores_as_the_model_does(scenes, tiny_run, feature_networks):
    model, calls = boxpaint.load(tiny_run, "cpu"), []
    options = {"metrics": ["kid", "diversity"], "split": "train", "samples": 2, "seed": 3}
    options |= {"networks": feature_networks, "sides": tiny.SIDES}

    def paint(layouts):
        calls.append(len(layouts))
        return iter(model.generate(layouts))

    by_function, by_model = (boxpaint.evaluate(each, scenes, **options) for each in (paint, model))
    assert by_function.scores == pytest.approx(by_model.scores, rel=1e-3)
    assert max(calls) == 16


@pytest.mark.parametrize(
    ("paint", "message"),
    [
        (lambda layouts: Image.new("RGB", (32, 32)), "did not return as many pictures"),
        (lambda layouts: [Image.new("RGB", (32, 32))], "a list of 16 layouts"),
        (lambda layouts: torch.rand(len(layouts), 3, 32, 32), r"float32 \[3, 32, 32\].*uint8 arrays"),
        (lambda layouts: ["a.png"] * len(layouts), "returned str"),
        (lambda layouts: [Image.new("RGB", (2000, 32))], "2000x32.*Give a size"),
    ],
)
def test_what_is_not_a_picture_for_each_layout_is_refused(scenes, paint, message):
    with pytest.raises(BoxpaintError, match=message):
        boxpaint.evaluate(paint, scenes, metrics=["memorisation"], split="train")
