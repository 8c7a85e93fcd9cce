from collections import Counter

import numpy as np
import pytest
import torch

from boxpaint.data.batches import WholePictures
from boxpaint.data.pixels import Pixels
from boxpaint.data.split import Split
from boxpaint.nn.boxes import cover

COUNTS = [1, 0, 40, 1, 1]


def batches(batch_size, mirror=True, seed=0, objects_shown=None):
    """Picture i is black but for its boxes, which are all one box, of brightness i + 1."""
    boxes = np.tile([0.125, 0.25, 0.5, 1.0], (sum(COUNTS), 1))
    pixels = np.zeros((5, 8, 16, 3), np.uint8)
    pixels[:, 2:, 2:8] = ((np.arange(5) + 1) * np.sign(COUNTS))[:, None, None, None]
    offsets, labels = np.cumsum([0, *COUNTS]), np.repeat(np.arange(5), COUNTS)
    split = Split(list("abcde"), np.ones((5, 2), int), offsets, boxes, labels, list("ABCDE"), objects_shown)
    return WholePictures(split, Pixels(pixels, ""), batch_size, mirror, seed, torch.device("cpu"))


def test_boxes_and_labels_stay_on_their_objects_when_mirrored():
    images, layouts, _ = batches(10)[0]
    levels = ((images + 1) * 127.5).round()
    assert torch.equal(levels[:, 0] > 0, cover(layouts.boxes, 8, 16))
    assert torch.equal(levels.amax((1, 2, 3)).long(), (layouts.labels[:, 0] + 1) * layouts.valid[:, 0])


@pytest.mark.parametrize(("mirror", "left_edges"), [(True, {0.125: 4, 0.5: 4}), (False, {0.125: 8})])
def test_an_epoch_is_every_picture_plain_and_mirrored(mirror, left_edges):
    layouts = batches(10, mirror)[0].layouts
    assert sorted(layouts.valid.sum(1).tolist()) == sorted(COUNTS * 2)
    assert Counter(layouts.boxes[layouts.valid[:, 0], 0, 0].tolist()) == left_edges


def test_a_batch_depends_only_on_the_seed_and_the_step():
    walked = batches(3)
    in_order = [walked[step].images for step in range(12)]
    assert torch.equal(batches(3)[11].images, in_order[11])
    assert not torch.equal(batches(10)[0].images, batches(10)[1].images)
    assert not torch.equal(batches(10)[0].images, batches(10, seed=1)[0].images)


def test_a_crowded_picture_widens_only_its_own_batch():
    single = batches(1, mirror=False)
    assert sorted(single[step].layouts.valid.shape[1] for step in range(5)) == [1, 1, 1, 1, 40]


def test_a_benchmark_can_limit_the_objects_drawn():
    assert batches(10, objects_shown=10)[0].layouts.valid.sum(1).max() == 10
