"""The parts of preset `fast` that are not in the papers."""

import pytest
import tiny
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from boxpaint.data.batches import Batch
from boxpaint.models.base import Inputs, Output
from boxpaint.models.lama.generator import Z
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.training.clock import Clock
from boxpaint.training.gan.losses.backdrop import BackdropLoss
from boxpaint.training.gan.losses.base import Pass
from boxpaint.training.gan.losses.matching import feature_distance, moment_distance


def missed(backdrops, images, layouts, latents):
    return backdrops(
        Pass(Batch(None, layouts), Inputs(latents, None, None), Output(images), None, None), None
    )


def left_halves(labels):
    return LayoutBatch.pad([[(0, 0, 0.5, 1)]] * len(labels), [[each] for each in labels])


def test_the_feature_distance_is_the_cosine_one_and_survives_blank_cells():
    fake, real = torch.randn(2, 3, 8, 4, 5)
    fake[0, :, 0, 0] = real[1, :, 1, 1] = 0
    distance = feature_distance(fake.requires_grad_(), real)
    assert_close(distance, 1 - F.cosine_similarity(fake, real).mean())
    assert torch.autograd.grad(distance, fake)[0].isfinite().all()


def test_the_moment_distance_ignores_order_and_sees_sameness():
    real = torch.randn(8, 4, 1, 1).expand(-1, -1, 3, 3)
    assert moment_distance(real.flip(0), real) < 1e-5
    assert moment_distance(real.mean(0).expand_as(real), real).item() == pytest.approx(1, abs=1e-4)


def test_the_moment_distance_stays_moderate_when_real_pictures_are_all_alike():
    assert moment_distance(torch.rand(8, 4, 3, 3), torch.ones(8, 4, 3, 3)) < 20


def test_backdrops_learn_the_colours_outside_the_boxes():
    images = torch.ones(256, 3, 8, 8)
    images[..., 4:] = -0.2 + 0.1 * torch.randn(256, 1, 1, 1)
    layouts, backdrops = left_halves([0] * 256), BackdropLoss(1, None, None)
    backdrops.fit(tiny.Repeated(Batch(images, layouts)))

    latents = torch.randn(256, Z)
    painted = torch.zeros(256, 3, 8, 8, requires_grad=True)
    optimiser = torch.optim.Adam([painted], 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        missed(backdrops, painted, layouts, latents).backward()
        optimiser.step()
    assert not painted[..., :4].any()
    spread, mean = torch.std_mean(painted[..., 4:].mean((1, 2, 3)))
    assert (mean.item(), spread.item()) == pytest.approx((-0.2, 0.1), abs=0.025)


def test_backdrops_ask_nothing_where_boxes_cover_the_frame():
    layouts, backdrops = LayoutBatch.pad([[(0, 0, 1, 1)]] * 2, [[0]] * 2), BackdropLoss(1, None, None)
    backdrops.fit(tiny.Repeated(Batch(torch.rand(2, 3, 8, 8), layouts)))
    assert missed(backdrops, torch.rand(2, 3, 8, 8), layouts, torch.randn(2, Z)) == 0


@pytest.mark.parametrize("context", [False, True])
def test_with_context_the_backgrounds_code_follows_the_classes(context):
    generator = tiny.generator(context=context).eval()
    one, other = (LayoutBatch.pad([[(0, 0, 0.1, 0.1)]], [[label]]) for label in (0, 1))
    draws = generator.random_inputs(one, torch.Generator())
    codes = [generator._objects(each, draws)[1].codes[0, -1] for each in (one, other)]
    assert torch.equal(*codes) != context


def test_the_classifier_learns_to_name_real_objects():
    objective, layouts = tiny.objective("fast"), left_halves([0, 1, 2])
    objective.generator_optimiser.rates = 0, 0
    real = torch.rand(3, 3, 32, 32) * 0.2 + torch.eye(3)[..., None, None] - 0.5
    for step in range(25):
        objective.step([Batch(real, layouts)], Clock(step), torch.Generator().manual_seed(step))
    critic = objective.discriminator
    assert critic(critic.encode(real), layouts).classes.softmax(1).diagonal().min() > 0.8


def test_mixing_carries_the_deepest_map_into_every_other():
    critic, images = tiny.objective("fast").discriminator, torch.rand(2, 3, 32, 32)
    before = critic.encode(images)
    critic.mixers[-1].weight.zero_()
    assert [torch.equal(*pair) for pair in zip(before, critic.encode(images), strict=True)] == [0, 0, 0, 1]
