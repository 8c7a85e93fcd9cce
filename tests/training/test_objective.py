from functools import partial

import pytest
import tiny
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from boxpaint.data.batches import Batch
from boxpaint.nn.spectral import SpectralLayer
from boxpaint.registry import PRESETS
from boxpaint.training.clock import Clock
from boxpaint.training.ema import EMA
from boxpaint.training.gan import objective as adversarial
from boxpaint.training.gan.augment import jitter_colours
from boxpaint.training.gan.losses.base import Pass
from boxpaint.training.gan.losses.mode_seeking import ModeSeekingLoss


def batch(counts=(2, 0, 3)):
    layouts = tiny.layouts(counts)
    return Batch(torch.rand(len(counts), 3, 32, 32) * 2 - 1, layouts, tiny.twins(layouts))


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.calls.append((operation, arguments))
        return operation(*arguments, **options or {})


@pytest.mark.parametrize("preset", PRESETS)
def test_a_step_never_reads_a_value_back_from_the_device(preset):
    objective = tiny.objective(preset)
    drawn = batch()
    with Operations() as seen:
        objective.step([drawn], Clock(), torch.Generator())
    stalling = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    assert len(seen.calls) > 1000
    assert {operation for operation, _ in seen.calls if stalling & set(operation.tags)} == set()


def test_the_discriminators_weight_gradients_are_computed_once_a_step():
    objective = tiny.objective("lama")
    with Operations() as seen:
        objective.step([batch()], Clock(), torch.Generator())
    first_layer = [
        wanted
        for operation, (*arguments, wanted) in (call for call in seen.calls if call[1])
        if operation is torch.ops.aten.convolution_backward.default and arguments[2].shape == (4, 3, 3, 3)
    ]
    assert [wanted[:2] for wanted in first_layer] == [[False, True], [True, False]]  # pictures, weights


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("counts", [(0, 0), (1,), (2, 0, 3)], ids=str)
@pytest.mark.parametrize("bfloat16", [False, True])
def test_steps_stay_finite(preset, counts, bfloat16, monkeypatch):
    monkeypatch.setattr(adversarial, "mixed_precision", lambda *_: torch.autocast("cpu", enabled=bfloat16))
    objective = tiny.objective(preset)
    for step in range(2):
        losses = objective.step([batch(counts)], Clock(step), torch.Generator())
    assert all(loss.isfinite() for loss in losses.values())
    assert all(each.isfinite().all() for each in objective.generator.state_dict().values())


@pytest.mark.parametrize(("progress", "scale"), [(0.59, 1), (0.6, 0.1), (0.8, 0.01)])
def test_preset_lama_has_the_papers_rates(progress, scale):
    objective = tiny.objective("lama")
    objective.step([batch()], Clock(progress=progress), torch.Generator())
    rates = {
        parameter: group["lr"] / scale
        for learner in (objective.generator_optimiser, objective.discriminator_optimiser)
        for group in learner.adam.param_groups
        for parameter in group["params"]
    }
    block, critic = objective.generator.blocks[0], objective.discriminator.blocks[0]
    chosen = (
        block.gate,
        block.norm1.rho,
        objective.generator.style[0].weight,
        critic.conv1.weight,
        critic.gate,
    )
    assert [rates[each] for each in chosen] == pytest.approx([1e-4, 1e-5, 1e-5, 3e-4, 6e-5])


@pytest.mark.parametrize("learner", ["generator", "discriminator"])
def test_in_preset_lama_each_network_learns_against_the_other(learner):
    objective = tiny.objective("lama")
    for name in "generator", "discriminator":
        getattr(objective, f"{name}_optimiser").rates = (1e-3, 1e-3) if name == learner else (0, 0)
    same = batch()

    def real_ahead_of_fake():
        fake = objective.generator(
            same.layouts, objective.generator.random_inputs(same.layouts, torch.Generator())
        ).images
        real, fake = (
            objective.discriminator([each], same.layouts).objects[0].mean() for each in (same.images, fake)
        )
        return real - fake

    before = real_ahead_of_fake()
    for step in range(5):
        objective.step([same], Clock(step), torch.Generator())
    assert (real_ahead_of_fake() > before) == (learner == "discriminator")


def test_the_frozen_network_stays_frozen():
    objective = tiny.objective("fast")
    before = {name: each.clone() for name, each in objective.discriminator.frozen.state_dict().items()}
    objective.step([batch()], Clock(), torch.Generator())
    assert_close(dict(objective.discriminator.frozen.state_dict()), before, rtol=0, atol=0)


def test_the_averaged_generator_has_its_own_statistics_and_spectral_norms():
    generator, layouts = tiny.generator(), tiny.layouts([3] * 16)
    average = EMA(generator, half_life=0.5)
    start = generator.to_rgb.bias.clone()
    for parameter in generator.parameters():
        parameter.data.add_(0.3 * torch.randn_like(parameter))
    average.update(steps_done=2)
    averaged = average.recalibrated(generator, [Batch(None, layouts)], torch.Generator().manual_seed(1))
    assert_close(averaged.to_rgb.bias, (start + generator.to_rgb.bias) / 2)

    for layer in averaged.modules():
        if isinstance(layer, SpectralLayer):
            matrix = layer.weight.flatten(1)
            assert_close(layer.u @ matrix @ layer.v, torch.linalg.matrix_norm(matrix, 2), rtol=0.06, atol=0)
    draws = averaged.random_inputs(layouts, torch.Generator().manual_seed(1))
    with_stored_statistics = averaged.eval()(layouts, draws).images
    assert_close(with_stored_statistics, averaged.train()(layouts, draws).images, atol=0.02, rtol=0)
    assert generator.norm.num_batches_tracked == 10


def test_colour_jitter_moves_nothing_and_passes_gradients():
    images = torch.zeros(4, 3, 8, 8)
    images[:, 0, 2:5, 1:4] = 1
    jittered = jitter_colours(images.requires_grad_(), 1, torch.rand(3, 4))
    assert torch.equal((jittered != jittered[:, :, :1, :1]).any(1), images[:, 0] > 0)
    assert len(jittered[:, 0, 0, 0].unique()) == 4
    assert torch.autograd.grad(jittered.square().sum(), images)[0].all()


def test_descending_on_the_mode_seeking_loss_makes_objects_follow_their_latents():
    generator, layouts = tiny.generator(), tiny.layouts([2, 3, 0])
    for name, parameter in generator.named_parameters():
        if name.endswith(("norm1.gate", "norm2.gate")):
            parameter.data.fill_(0.02)  # objects hardly show
    optimiser, penalties = torch.optim.Adam(generator.parameters(), 3e-3), []
    for _ in range(20):
        draws = generator.random_inputs(layouts, torch.default_generator)
        seen = Pass(Batch(None, layouts), draws, generator(layouts, draws), None, partial(generator, layouts))
        penalty = ModeSeekingLoss(1, None, generator)(seen, torch.randn_like(draws.objects))
        optimiser.zero_grad()
        penalty.backward()
        optimiser.step()
        penalties.append(penalty.item())
    assert penalties[0] > 0.005
    assert penalties[-1] < penalties[0] / 2


def test_a_colour_start_paints_near_the_datas_mean_at_its_contrast():
    colour = torch.tensor([0.6, -0.3, 0.0])
    real = colour[:, None, None] + 0.1 * torch.randn(4, 3, 32, 32)
    generator = tiny.objective("fast", fitted_to=Batch(real, tiny.layouts([1] * 4))).generator
    layouts = batch().layouts
    spread, mean = torch.std_mean(
        generator(layouts, generator.random_inputs(layouts, torch.Generator())).images, (0, 2, 3)
    )
    assert_close(mean, colour, atol=0.1, rtol=0)
    assert spread.max() < 0.12
