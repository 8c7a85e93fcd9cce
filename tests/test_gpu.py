"""What only a GPU can show. With BOXPAINT_TEST_DEVICE=cpu, these check no more than their own code."""

import os
from copy import deepcopy

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode

import boxpaint
from boxpaint.data.batches import Batch
from boxpaint.registry import PRESETS
from boxpaint.runtime.devices import full_float32
from boxpaint.size import Size
from boxpaint.training.clock import Clock
from boxpaint.training.trainer import build_objective

GPU = torch.device(os.environ.get("BOXPAINT_TEST_DEVICE", "cuda"))
pytestmark = pytest.mark.skipif(GPU.type == "cuda" and not torch.cuda.is_available(), reason="needs CUDA")
every_preset = pytest.mark.parametrize("preset", list(PRESETS))
CLASSES = list("abc")


class HostDraws(TorchFunctionMode):
    """Devices have random streams of their own. In here, every device gets the CPU's."""

    def __init__(self):
        self.random = torch.Generator().manual_seed(0)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if (random := (kwargs or {}).get("generator")) is None:
            return function(*args, **kwargs or {})
        return function(*args, **kwargs | {"generator": self.random, "device": "cpu"}).to(random.device)


@pytest.fixture(autouse=True)
def still_adam():
    """Adam's first step is the gradient's sign, which would magnify rounding before the generator's turn."""

    def stand_still(optimiser, *_):
        for group in optimiser.param_groups:
            group["lr"] = 0

    with register_optimizer_step_pre_hook(stand_still):
        yield


def objective_of(preset, device=GPU, bfloat16="never"):
    """The GPU's networks, but narrow, and with no weights at zero, which would hide earlier layers."""
    config = PRESETS[preset](Size(64, 64), tiny.SPLIT, torch.device("cuda"))
    changes = {"generator.width": 16, "objective.bfloat16": bfloat16}
    if config.discriminator:
        changes |= {"discriminator.width": 16, "objective.perceptual_network": "timm/resnet18.a1_in1k"}
    objective, random = build_objective(config.changed(changes), CLASSES, device), torch.Generator()
    for weight in learned(objective).values():
        if not weight.any():
            weight.data.copy_(0.05 * torch.randn(weight.shape, generator=random))
    return objective


def learned(objective):
    networks = {
        name: each for name, each in objective.stateful().items() if isinstance(each, torch.nn.Module)
    }
    return {
        name: each for name, each in torch.nn.ModuleDict(networks).named_parameters() if each.requires_grad
    }


def take_step(objective, step=0):
    """The losses and the gradients, on the host. Two shapes take turns, and each batch has other content."""
    device, gradients = objective.generator.device, {}
    images = torch.rand(8, 3, 64, 64, generator=torch.Generator().manual_seed(step)).to(device) * 2 - 1
    layouts = tiny.layouts([3, 9 if step % 2 else 5, 1, 0, 2, 4, 4, 2], seed=step).to(device)
    hooks = [
        weight.register_post_accumulate_grad_hook(
            lambda it, name=name: gradients.update({name: it.grad.clone()})
        )
        for name, weight in learned(objective).items()
    ]
    random = torch.Generator(device).manual_seed(step)
    losses = objective.step([Batch(images, layouts, tiny.twins(layouts))], Clock(step), random)
    for hook in hooks:
        hook.remove()
    return [{name: each.float().cpu() for name, each in table.items()} for table in (losses, gradients)]


def assert_same_step(one, other, tolerance, cosine):
    torch.testing.assert_close(one[0], other[0], rtol=tolerance, atol=tolerance)
    for network in {name.partition(".")[0] for name in one[1]}:
        names = [name for name in one[1] if name.startswith(f"{network}.")]
        whole = (torch.cat([gradients[name].flatten() for name in names]) for _, gradients in (one, other))
        assert F.cosine_similarity(*whole, 0) > cosine, network


def levels_apart(one, other):
    return np.abs(np.array(one, int) - np.array(other, int))


@every_preset
def test_every_weights_gradient_is_the_cpus(preset):
    steps = []
    for device in tiny.CPU, GPU:
        objective = objective_of(preset, device)
        with HostDraws(), full_float32(device):
            steps.append(take_step(objective))
    assert_same_step(*steps, tolerance=0.01, cosine=0.99)
    (_, expected), (_, found) = steps
    floor = 1e-4 * max(each.norm() for each in expected.values())  # some are 0 but for rounding
    matrices = [name for name, each in expected.items() if each.ndim > 1]
    off = {name: (found[name] - expected[name]).norm() / (expected[name].norm() + floor) for name in matrices}
    assert len(off) > 20
    assert not {name: float(each) for name, each in off.items() if not each < 0.2}


@every_preset
def test_a_bfloat16_step_agrees_with_float32(preset):
    mixed, exact = (take_step(objective_of(preset, GPU, where)) for where in ("anywhere", "never"))
    assert_same_step(mixed, exact, tolerance=0.05, cosine=0.9)


@every_preset
def test_seeds_give_the_cpus_pictures_and_bfloat16_nearly_so(preset):
    objective, layouts = objective_of(preset, tiny.CPU), tiny.layouts([3, 5])
    batch = Batch(torch.rand(2, 3, 64, 64), layouts, tiny.twins(layouts))
    with torch.no_grad():  # settles the batch statistics
        for _ in range(20 * any(name.endswith("running_var") for name in objective.generator.state_dict())):
            objective.generator(layouts, objective.generator.training_inputs(batch, torch.default_generator))
    objects = [boxpaint.Object(label=name, box=(at / 9, 0.2, 0.7, 0.9)) for at, name in enumerate(CLASSES)]
    asked = [boxpaint.Layout(objects=objects[:count]) for count in (0, 3)]
    on_cpu, on_gpu, mixed = (
        boxpaint.Model(objective.generator.copy().to(device), CLASSES, {}, precision=precision).generate(
            asked
        )
        for device, precision in [(tiny.CPU, "float32"), (GPU, "float32"), (GPU, "bfloat16")]
    )
    assert levels_apart(on_cpu, on_gpu).max() <= 2
    assert levels_apart(on_cpu, mixed).mean() < 3


def test_a_photograph_is_edited_as_on_the_cpu():
    on_cpu, on_gpu = boxpaint.load("chess", "cpu"), boxpaint.load("chess", GPU)
    layout, (photo,) = on_cpu.examples[0], on_cpu.generate(on_cpu.examples[1:2])
    edits = (each.inpaint(photo, layout, [layout.objects[0].box]) for each in (on_cpu, on_gpu))
    assert levels_apart(*edits).max() <= 2


@pytest.mark.parametrize("preset", ["patch", "fast", "diffusion-small"])
def test_a_model_trained_on_the_gpu_paints_on_a_cpu(preset, scenes, tmp_path):
    options = {"size": 64, "steps": 4, "accumulate": 2, "settings": {"batch_size": 4}, "device": GPU}
    model = boxpaint.load(boxpaint.train(scenes, tmp_path / "run", preset=preset, **options), "cpu")
    assert np.array(model.generate(model.examples[:2])).std() > 5


@pytest.mark.parametrize("preset", ["patch", "fast", "diffusion-small", "lama"])
def test_compiled_steps_are_the_plain_ones(preset):
    compiled, plain = (objective_of(preset, GPU, "gpu") for _ in range(2))
    compiled.compile(**{"mode": "reduce-overhead"} if GPU.type == "cuda" else {"backend": "eager"})
    plain._is_compiled = plain._has_few_shapes = True  # for the same rounded layouts
    for step in range(4):
        plain.load_state_dict(deepcopy(compiled.state_dict()))  # so that rounding does not pile up
        assert_same_step(take_step(compiled, step), take_step(plain, step), tolerance=0.02, cosine=0.98)


def test_a_compiled_model_paints_the_cpus_pictures():
    on_cpu, on_gpu = boxpaint.load("cells", "cpu"), boxpaint.load("cells", GPU)
    on_gpu.compile(**{} if GPU.type == "cuda" else {"backend": "eager"})
    for seed in range(3):
        assert levels_apart(*(each.generate(each.examples[:2], seed) for each in (on_cpu, on_gpu))).max() <= 2
