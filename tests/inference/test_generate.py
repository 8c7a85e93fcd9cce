import subprocess
import sys

import numpy as np
import pytest
import tiny
import torch

from boxpaint import BoxpaintError, Latents, Layout, Model, Object

CELL = Object(label="cell", box=(0.1, 0.1, 0.6, 0.7), seed=1)
DUST = Object(label="dust", box=(0.4, 0.3, 0.9, 0.9), seed=2)
LAYOUT = Layout(objects=[CELL, DUST], seed=3)
UNSEEDED = Layout(objects=[Object(label="cell", box=CELL.box)])


@pytest.fixture(scope="module")
def model():
    return Model(tiny.generator(size=(48, 32)), ["cell", "dust", "Platelets"], {})


def distance(one, other):
    """The largest difference in levels. Up to 1 is rounding."""
    return np.abs(np.asarray(one, int) - np.asarray(other, int)).max()


def test_pictures_have_the_models_size_whatever_the_number_of_objects(model):
    images = model.generate([Layout(objects=[CELL] * count) for count in (0, 1, 500)])
    assert [(image.mode, image.size) for image in images] == [("RGB", (48, 32))] * 3
    assert model.generate([]) == []


def test_a_seeded_layout_ignores_its_batch_its_order_and_the_calls_seed(model):
    (alone,) = model.generate([LAYOUT])
    crowd = [Layout(objects=[DUST] * 30)] * 70
    assert distance(model.generate([*crowd, LAYOUT], seed=9)[-1], alone) <= 1
    assert distance(model.generate([Layout(objects=[DUST, CELL], seed=3)])[0], alone) <= 1


def test_unseeded_layouts_follow_the_calls_seed_and_their_position(model):
    first, second = model.generate([UNSEEDED] * 2, seed=5)
    assert distance(first, model.generate([UNSEEDED], seed=5)[0]) <= 1
    assert distance(first, second) > 10
    assert distance(first, model.generate([UNSEEDED], seed=6)[0]) > 10


def test_the_layout_that_comes_back_repaints_the_picture(model):
    picture = list(model.paint([UNSEEDED] * 2, seed=5))[1]
    assert distance(model.generate([picture.layout])[0], picture.image) <= 1


def test_an_objects_seed_changes_its_own_mask_alone(model):
    rerolled = Layout(objects=[CELL, DUST.model_copy(update={"seed": 7})], seed=3)
    before, after = (picture.raw_masks for picture in model.paint([LAYOUT, rerolled], masks=True))
    np.testing.assert_allclose(before[0], after[0], atol=1e-6)
    assert np.abs(before[1] - after[1]).max() > 0.01


def test_adapted_masks_are_shares_inside_the_boxes(model):
    (picture,) = model.paint([LAYOUT], masks=True)
    assert picture.adapted_masks.shape == (2, 32, 48)
    assert 0.3 < picture.adapted_masks.sum(0).max() <= 1
    assert not picture.adapted_masks[0, :, 34:].any()


def test_given_latents_replace_every_seed_across_batches(model):
    count = 200
    latents = Latents(image=torch.randn(count, 128), objects=list(np.ones((count, 1, 128))), noise=0.0)
    together = model.generate([UNSEEDED] * count, seed=1, latents=latents)
    last = Latents(image=latents.image[-1:], objects=latents.objects[-1:], noise=0.0)
    assert distance(model.generate([UNSEEDED], seed=2, latents=last)[0], together[-1]) <= 1
    assert distance(together[0], together[-1]) > 10


def test_layer_noise_can_be_turned_off_alone(model):
    assert distance(*(model.generate([LAYOUT], latents=Latents(noise=scale))[0] for scale in (0, 1))) > 1


@pytest.mark.parametrize(
    ("latents", "message"),
    [
        (Latents(image=torch.zeros(2, 128)), r"must be \[1, 128\]"),
        (Latents(objects=[torch.zeros(1, 128)]), r"objects\[0\].*must be \[2, 128\]"),
        (Latents(objects=[]), "0 entries for 1 layouts"),
        (Latents(image=torch.full((1, 128), torch.nan)), "not finite"),
    ],
)
def test_latents_that_do_not_fit_are_refused(model, latents, message):
    with pytest.raises(BoxpaintError, match=message):
        model.generate([LAYOUT], latents=latents)


def test_an_unknown_class_gets_the_nearest_names(model):
    with pytest.raises(
        BoxpaintError, match=r"layout 1: unknown class 'platelet'\. Nearest names: 'Platelets'"
    ):
        model.generate([LAYOUT, Layout(objects=[Object(label="platelet", box=CELL.box)])])


def test_a_bare_layout_gets_a_hint(model):
    with pytest.raises(BoxpaintError, match=r"generate\(\[layout\]\)"):
        model.generate(LAYOUT)


def test_loading_and_painting_import_no_compiler(model, tmp_path):
    """Those imports would be a third of the time to a first picture."""
    model.save(tmp_path / "lama")
    script = """
import sys, boxpaint
from PIL import Image
for name in "cells", sys.argv[1]:
    boxpaint.load(name, "cpu").generate([boxpaint.Layout(objects=[])])
boxpaint.load("cells", "cpu").inpaint(Image.new("RGB", (64, 64)), erase=[(0.2, 0.2, 0.4, 0.4)])
assert not {"torch._dynamo", "sympy", "timm"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "lama"], check=True)
