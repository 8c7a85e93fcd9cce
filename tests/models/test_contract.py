"""What every family, adaption and background must do. A new one is picked up from its table."""

from typing import get_args

import numpy as np
import pytest
import tiny
import torch
from torch.testing import assert_close

import boxpaint
from boxpaint import Layout, Model, Object
from boxpaint.models.lama.generator import Family
from boxpaint.nn.adaptions import ADAPTIONS
from boxpaint.nn.layout_batch import LayoutBatch

VARIANTS = [
    *({"adaption": name, "background": background} for name in ADAPTIONS for background in ("none", "under")),
    *({"family": name, "adaption": "none", "background": "object"} for name in get_args(Family)),
]
OBJECTS = [
    Object(label="a", box=(0.1, 0.1, 0.6, 0.7), seed=1),
    Object(label="b", box=(0.4, 0.3, 0.9, 0.9), seed=2),
    Object(label="a", box=(0.0, 0.5, 0.5, 1.0), seed=3),
]


@pytest.fixture(params=VARIANTS, ids=lambda variant: "-".join(variant.values()))
def variant(request):
    return request.param


def paint(generator, layouts, taint=0):
    return generator(
        layouts, generator.random_inputs(layouts, torch.Generator().manual_seed(1))._replace(taint=taint)
    )


def test_gradients_reach_every_parameter(variant):
    generator = tiny.generator(**variant)
    paint(generator, tiny.layouts([3, 2])).images.square().mean().backward()
    learned = {name: each for name, each in generator.named_parameters() if each.requires_grad}
    assert [name for name, each in learned.items() if each.grad is None or not each.grad.any()] == []


def test_any_number_of_objects_is_painted_and_learned_from(variant):
    generator = tiny.generator(**variant)
    for counts in [0], [1], [0, 40]:
        painted = paint(generator, tiny.layouts(counts))
        painted.images.square().mean().backward()
        assert painted.shares.min() >= 0
        assert painted.shares.sum(1).max() <= 1 + 1e-6
    assert all(each.isfinite().all() for each in generator.state_dict().values())
    assert all(each.grad.isfinite().all() for each in generator.parameters() if each.grad is not None)


def test_padding_changes_nothing_even_in_batch_statistics(variant):
    layouts = tiny.layouts([1, 3])
    boxes, labels, valid = (
        torch.cat([each, torch.zeros_like(each)], 1)
        for each in (layouts.boxes, layouts.labels, layouts.valid)
    )
    padded = LayoutBatch(boxes, labels, valid, valid.flatten().nonzero()[:, 0])
    assert_close(
        *(paint(tiny.generator(**variant), each, taint=0.2).images for each in (padded, layouts)),
        atol=1e-4,
        rtol=0,
    )


def test_batch_and_order_change_nothing_after_saving_and_loading(variant, tmp_path):
    model = Model(tiny.generator(**variant), ["a", "b", "c"], {})
    model.save(tmp_path / "model")
    (alone,) = model.generate([Layout(objects=OBJECTS, seed=4)])
    _, among = boxpaint.load(tmp_path / "model", "cpu").generate(
        [Layout(objects=OBJECTS * 3), Layout(objects=OBJECTS[::-1], seed=4)]
    )
    np.testing.assert_allclose(np.asarray(among, int), np.asarray(alone, int), atol=1)


def test_it_trains_and_fine_tunes(variant, scenes, tmp_path):
    generator = tiny.generator(**variant)
    before = generator.to_rgb.weight.clone()
    Model(generator, ["sun", "moon", "tree"], {}).save(tmp_path / "model")
    options = tiny.training(generator={})
    after = boxpaint.load(
        boxpaint.train(scenes, tmp_path / "run", steps=2, from_model=tmp_path / "model", **options), "cpu"
    )
    assert after.generator.settings == generator.settings
    assert 0 < (after.generator.to_rgb.weight - before).abs().max() < 0.01
