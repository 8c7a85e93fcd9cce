"""What a GPU's fast paths rest on, shown on the CPU."""

import pytest
import tiny
import torch
from torch._dynamo.testing import CompileCounter
from torch.testing import assert_close

from boxpaint.data.batches import Batch
from boxpaint.size import Size
from boxpaint.training.clock import Clock
from boxpaint.training.config import flatten
from boxpaint.training.presets import PRESETS
from boxpaint.training.train import build_objective

CPU = torch.device("cpu")


@pytest.mark.parametrize("preset", ["fast", "lama"])
def test_the_networks_compile_whole_and_only_once(preset):
    changes = flatten({"generator": tiny.GENERATOR | {"multipliers": (2, 1)}, "discriminator.width": 4})
    objective = build_objective(PRESETS[preset](Size(32, 32), 1, CPU).changed(changes), list("abc"), CPU)
    torch._dynamo.reset()
    objective.compile(counter := CompileCounter())  # a graph break is an error
    graphs = []
    for step, counts in enumerate([(2, 0, 3), (9, 1, 30), (1, 1, 1), (60, 50, 7)]):
        batch = Batch(torch.rand(3, 3, 32, 32), tiny.layouts(counts))
        objective.step([batch], Clock(100 * step), torch.Generator())
        graphs.append(counter.frame_count)
    assert graphs[0] >= 3
    assert graphs == [graphs[0]] * 4


def test_rounding_layouts_up_changes_no_picture():
    generator, layouts = tiny.generator().eval(), tiny.layouts([2, 0, 9])
    rounded = layouts.rounded_up()
    draws = generator.draw(rounded, torch.Generator())
    assert len(rounded.slots) > 11 and rounded.valid.shape[1] > 9
    plain = generator(layouts, draws._replace(objects=draws.objects[:11]))
    assert_close(generator(rounded, draws).images, plain.images)


def test_rounding_leaves_few_shapes():
    shapes = {tiny.layouts([most, 1, 2]).rounded_up().valid.shape for most in range(1, 100)}
    assert len(shapes) <= 8


def test_a_batch_taken_in_parts_has_the_mean_of_their_gradients():
    config = PRESETS["lama"](Size(32, 32), 1, CPU).changed(
        flatten({"generator": tiny.GENERATOR, "discriminator.width": 4, "objective.bfloat16": "never"})
    )
    parts = [Batch(torch.rand(2, 3, 32, 32), tiny.layouts([2, 3], seed=seed)) for seed in range(2)]

    def gradients(steps):
        objective, random, each = build_objective(config, list("abc"), CPU), torch.Generator(), []
        learners = objective.generator_learner, objective.discriminator_learner
        for learner in learners:
            learner.descend = lambda _: None
        for step in steps:
            objective.step(step, Clock(), random)
        each = [weight.grad for learner in learners for weight in learner.parameters]
        return torch.cat([gradient.flatten() for gradient in each]) / len(steps)

    assert_close(gradients([parts]), gradients([parts[:1], parts[1:]]), atol=1e-5, rtol=1e-3)
