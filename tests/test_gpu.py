"""What only a CUDA device can show."""

from copy import deepcopy

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F

import boxpaint
from boxpaint.data.batches import Batch
from boxpaint.registry import PRESETS
from boxpaint.size import Size
from boxpaint.training.clock import Clock
from boxpaint.training.trainer import build_objective

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
GPU = torch.device("cuda")


def objective_of(preset, bfloat16="gpu"):
    changes = {"generator.width": 16, "discriminator.width": 16, "objective.bfloat16": bfloat16}
    config = PRESETS[preset](Size(64, 64), tiny.SPLIT, GPU).changed(changes)
    return build_objective(config, list("abc"), GPU)


def take_step(objective, step):
    """Two shapes take turns, and every batch has other content."""
    random = torch.Generator(GPU).manual_seed(step)
    images = torch.rand(8, 3, 64, 64, generator=random, device=GPU) * 2 - 1
    layouts = tiny.layouts([3, 9 if step % 2 else 5, 1, 0, 2, 4, 4, 2], seed=step).to(GPU)
    return objective.step([Batch(images, layouts, tiny.twins(layouts))], Clock(step), random)


def last_gradients(learner):
    """Adam's first moment is the last gradient, since its first beta is 0."""
    return torch.cat([learner.adam.state[each]["exp_avg"].flatten() for each in learner.parameters])


def assert_same_gradients(one, other, cosine):
    for name in "generator_optimiser", "discriminator_optimiser":
        assert (
            F.cosine_similarity(*(last_gradients(getattr(each, name)) for each in (one, other)), 0) > cosine
        )


@pytest.mark.parametrize("preset", ["fast", "lama", "patch"])
def test_a_bfloat16_step_agrees_with_float32(preset):
    mixed, exact = objective_of(preset), objective_of(preset, "never")
    for each in mixed, exact:  # Adam's first step is the gradient's sign, which would magnify rounding
        each.discriminator_optimiser.rates = 0, 0
    torch.testing.assert_close(take_step(mixed, 0), take_step(exact, 0), rtol=0.05, atol=0.05)
    assert_same_gradients(mixed, exact, 0.9)


@pytest.mark.parametrize("preset", ["fast", "lama", "patch"])
def test_compiled_steps_are_the_plain_ones(preset):
    compiled, plain = objective_of(preset), objective_of(preset)
    compiled.compile(mode="reduce-overhead")
    plain._is_compiled = True  # for the same rounded layouts
    for step in range(6):
        plain.load_state_dict(deepcopy(compiled.state_dict()))  # so that rounding does not pile up
        torch.testing.assert_close(take_step(compiled, step), take_step(plain, step), rtol=0.02, atol=0.02)
        assert_same_gradients(compiled, plain, 0.98)


def test_seeds_give_the_same_pictures_as_on_a_cpu():
    on_cpu, on_gpu = boxpaint.load("cells", "cpu"), boxpaint.load("cells", GPU)
    for seed in range(4):
        if seed == 1:
            on_gpu.compile()
        for layouts in on_cpu.examples[:1], on_cpu.examples * 3:
            one, other = (np.array(each.generate(layouts, seed), int) for each in (on_cpu, on_gpu))
            assert abs(one - other).max() <= 2


def test_a_model_trained_on_the_gpu_paints_on_a_cpu(scenes, tmp_path):
    run = boxpaint.train(scenes, tmp_path / "run", size=64, steps=60, accumulate=2)
    model = boxpaint.load(run, "cpu")
    assert np.array(model.generate(model.examples)).std() > 10
