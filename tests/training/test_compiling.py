"""What a GPU's fast paths rest on, shown on the CPU."""

import pytest
import tiny
import torch
from torch._dynamo.testing import CompileCounter
from torch.testing import assert_close

import boxpaint
from boxpaint.data.batches import Batch
from boxpaint.training.clock import Clock


@pytest.mark.parametrize("preset", ["fast", "lama", "patch"])
def test_the_networks_compile_whole_and_only_once(preset):
    objective = tiny.objective(preset, {} if preset == "patch" else {"generator.multipliers": (2, 1)})
    torch._dynamo.reset()
    objective.compile(backend=(counter := CompileCounter()))  # a graph break is an error
    graphs = []
    for step, counts in enumerate([(2, 0, 3), (9, 1, 30), (1, 1, 1), (60, 50, 7)]):
        layouts = tiny.layouts(counts)
        batch = Batch(torch.rand(3, 3, 32, 32), layouts, tiny.twins(layouts))
        objective.step([batch], Clock(100 * step), torch.Generator())
        graphs.append(counter.frame_count)
    assert graphs[0] >= 3
    assert graphs == [graphs[0]] * 4


def test_rounding_layouts_up_changes_no_picture():
    generator, layouts = tiny.generator().eval(), tiny.layouts([2, 0, 9])
    rounded = layouts.rounded_up()
    draws = generator.random_inputs(rounded, torch.Generator())
    assert len(rounded.slots) > 11 and rounded.valid.shape[1] > 9
    plain = generator(layouts, draws._replace(objects=draws.objects[:11]))
    assert_close(generator(rounded, draws).images, plain.images)


def test_rounding_leaves_few_shapes():
    shapes = {tiny.layouts([most, 1, 2]).rounded_up().valid.shape for most in range(1, 100)}
    assert len(shapes) <= 8


def test_a_batch_taken_in_parts_has_the_mean_of_their_gradients():
    parts = [Batch(torch.rand(2, 3, 32, 32), tiny.layouts([2, 3], seed=seed)) for seed in range(2)]

    def gradients(steps):
        objective, random = tiny.objective("lama", {"objective.bfloat16": "never"}), torch.Generator()
        learners = objective.generator_optimiser, objective.discriminator_optimiser
        for learner in learners:
            learner.step = lambda *_: None
        for step in steps:
            objective.step(step, Clock(), random)
        each = [weight.grad for learner in learners for weight in learner.parameters]
        return torch.cat([gradient.flatten() for gradient in each]) / len(steps)

    assert_close(gradients([parts]), gradients([parts[:1], parts[1:]]), atol=1e-5, rtol=1e-3)


def test_a_compiled_model_paints_the_same_pictures():
    model = boxpaint.Model(tiny.generator(multipliers=(2, 1)), list("abc"), {})
    layouts = [boxpaint.Layout(objects=[boxpaint.Object(label="b", box=(0.1, 0.2, 0.7, 0.9))])]
    plain = model.generate(layouts)
    torch._dynamo.reset()
    model.compile(backend=(counter := CompileCounter()))
    assert model.generate(layouts) == plain
    assert counter.frame_count > 0
