import pytest
import tiny
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torchvision.ops import roi_align

from boxpaint.nn.boxes import cover, place_masks, pool_boxes
from boxpaint.nn.layout_batch import LayoutBatch

EDGE_CASES = LayoutBatch.pad(
    [[(0, 0, 1, 1), (0.99, 0.99, 1, 1)], [], [(0, 0.5, 0.01, 0.51)]], [[0, 0], [], [0]]
)


@pytest.mark.parametrize("layouts", [tiny.layouts([5, 0, 2]), EDGE_CASES])
@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize(("shape", "bins"), [((32, 32), 8), ((13, 22), 4), ((2, 2), 4)])
def test_pooling_equals_torchvision_roi_align(layouts, aligned, shape, bins):
    features = torch.randn(3, 5, *shape, requires_grad=True)
    scale = torch.tensor(shape[::-1] * 2)
    boxes = [each[valid] * scale for each, valid in zip(layouts.boxes, layouts.valid, strict=True)]
    ours, plain = (
        pool_boxes(features, layouts, bins, aligned),
        roi_align(features, boxes, bins, aligned=aligned),
    )
    assert_close(ours, plain, atol=2e-5, rtol=0)
    upstream = torch.randn_like(plain)
    assert_close(
        *(torch.autograd.grad(each, features, upstream) for each in (ours, plain)), atol=5e-5, rtol=0
    )


def test_placing_equals_grid_sampling():
    boxes, masks = tiny.layouts([6]).boxes[0], torch.rand(6, 8, 8)
    pixels = torch.stack(
        torch.meshgrid(torch.linspace(0, 1, 30), torch.linspace(0, 1, 20), indexing="xy"), -1
    )
    start, end = boxes[:, None, None, :2], boxes[:, None, None, 2:]
    plain = F.grid_sample(masks[:, None], 2 * (pixels - start) / (end - start) - 1, align_corners=True)
    assert_close(place_masks(masks, boxes, 20, 30), plain[:, 0], atol=1e-5, rtol=0)


def test_a_box_too_thin_for_float32_gives_finite_masks():
    assert (
        place_masks(torch.rand(1, 8, 8), torch.tensor([[0.5, 0.0, 0.5 + 1e-12, 1.0]]), 33, 33)
        .isfinite()
        .all()
    )


def test_cover_is_the_union_of_whole_pixels():
    boxes = torch.tensor([[[0.1, 0.25, 0.5, 0.75], [0.4, 0.5, 1.0, 1.0], [0.0, 0.0, 0.0, 0.0]]])
    expected = torch.zeros(1, 4, 10, dtype=torch.bool)
    expected[0, 1:3, 1:5] = expected[0, 2:, 4:] = True
    assert torch.equal(cover(boxes, 4, 10), expected)
