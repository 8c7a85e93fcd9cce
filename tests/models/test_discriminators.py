import pytest
import tiny
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from boxpaint.models.discriminators.projected import ProjectedSettings
from boxpaint.models.discriminators.resnet import DownBlock, ResNetSettings
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.size import Size

RESNET, PROJECTED = ResNetSettings(width=2, gate_start=0.5), ProjectedSettings(width=4)
CASES = [
    *((RESNET, Size(*size)) for size in [(32, 32), (70, 45), (128, 128), (182, 256)]),
    *((PROJECTED, Size(*size)) for size in [(32, 32), (70, 45)]),
]
SMALL_AND_LARGE = LayoutBatch.pad(
    [[(0.1, 0.1, 0.3, 0.4)], [(0, 0, 0.9, 0.4), (0.5, 0.5, 0.7, 0.7)]], [[0], [1, 2]]
)


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0].name}-{case[1]}")
def case(request):
    settings, size = request.param
    return settings.build(size, 3).train(), torch.rand(2, 3, size.height, size.width, requires_grad=True)


def judge(discriminator, images, layouts):
    return discriminator(discriminator.encode(images), layouts)


def test_gradients_reach_the_pictures_and_every_learned_parameter(case):
    discriminator, images = case
    verdict = judge(discriminator, images, SMALL_AND_LARGE)
    sum(scores.sum() for scores in verdict.images + verdict.objects).backward()
    assert images.grad.any()
    assert [
        name for name, each in discriminator.named_parameters() if each.requires_grad and not each.grad.any()
    ] == []


def test_a_verdict_does_not_depend_on_the_rest_of_the_batch(case):
    discriminator, images = case
    alone = judge(discriminator, images, SMALL_AND_LARGE)
    together = judge(discriminator, torch.cat([torch.zeros_like(images), images]), SMALL_AND_LARGE.twice())
    for one, both in zip(alone.images + alone.objects, together.images + together.objects, strict=True):
        assert_close(both.tensor_split(2)[1], one, atol=1e-4, rtol=1e-4)


def test_pictures_without_objects_are_judged(case):
    verdict = judge(*case, tiny.layouts([0, 0]))
    assert all(scores.shape == (0,) for scores in verdict.objects)
    assert all(scores.isfinite().all() for scores in verdict.images)


def test_a_block_equals_the_papers_with_its_shortcut_before_the_pooling():
    block, x = DownBlock(3, 4, gate_start=0.5, pool=True), torch.randn(2, 3, 8, 8)
    inner = F.leaky_relu(block.conv1(F.leaky_relu(x)))
    main = F.conv2d(
        inner, block.conv2.weight, block.conv2.bias, padding=1
    )  # orthogonal, so already of norm 1
    assert_close(block(x), F.avg_pool2d(0.5 * main + block.shortcut(x), 2))
