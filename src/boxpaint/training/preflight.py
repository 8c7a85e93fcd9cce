"""Checking an accelerator against the CPU before a run. A wrong gradient would otherwise train in silence."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from boxpaint.errors import BoxpaintError
from boxpaint.models.base import Inputs
from boxpaint.models.discriminators.resnet import ResNetSettings
from boxpaint.models.lama.paper import paper_generator
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.runtime.devices import full_float32
from boxpaint.size import Size

# Of a difference's norm, over the CPU's. Rounding alone can give 3%, where it tips a ReLU over.
_TOLERANCE = 0.2
_NEGLIGIBLE = 1e-4  # of the largest norm. Some gradients are 0 but for rounding
_SIZE = Size(32, 32)
_NARROW = {
    "mask_width": 8,
    "adaption_width": 8,
    "adaption_side": 16,
    "background": "under",
    "gate_start": 0.5,
}


def require_agreement_with_cpu(device: torch.device) -> None:
    """One forward and backward pass of narrow networks, made of the layers that every preset uses."""
    if device.type == "cpu":
        return
    layouts = LayoutBatch.pad([[(0.1, 0.2, 0.7, 0.9), (0.4, 0, 1, 0.6)], [(0, 0.3, 0.5, 0.8)]], [[0, 1], [1]])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        generator = paper_generator(_SIZE, width=8).model_copy(update=_NARROW).build(2)
        networks = nn.ModuleList([generator, ResNetSettings(width=4, gate_start=0.5).build(_SIZE, 2)])
        inputs = generator.random_inputs(layouts, torch.default_generator)
    expected = _one_pass(networks, layouts, inputs, torch.device("cpu"))
    advice = "Upgrade PyTorch and the device's driver, or train with --device cpu."
    try:
        found = _one_pass(networks, layouts, inputs, device)
    except (RuntimeError, TypeError) as error:  # MPS refuses a dtype with TypeError
        cause = str(error).strip().partition("\n")[0]
        raise BoxpaintError(f"{device} failed a small test pass ({cause}). {advice}") from error
    floor = _NEGLIGIBLE * max(values.norm() for values in expected.values())
    for name, values in expected.items():
        off = float((found[name] - values).norm() / (values.norm() + floor))
        if not off <= _TOLERANCE:
            raise BoxpaintError(
                f"{device} would train wrongly with PyTorch {torch.__version__}: in a small test pass, "
                f"{name} differs from the CPU's by {off:.0%}. {advice}"
            )


def _one_pass(
    networks: nn.ModuleList, layouts: LayoutBatch, inputs: Inputs, device: torch.device
) -> dict[str, Tensor]:
    generator, discriminator = deepcopy(networks).to(device)
    layouts, (image, objects, noise) = layouts.to(device), (each.to(device) for each in inputs[:3])
    with full_float32(device), torch.enable_grad():
        images = generator(layouts, Inputs(image, objects, noise)).images
        logits = discriminator([images], layouts)
        (logits.images[0].mean() + logits.objects[0].mean()).backward()
    weights = [*discriminator.named_parameters("discriminator"), *generator.named_parameters("generator")]
    gradients = {
        f"the gradient of {name}": each.grad
        for name, each in weights
        if each.ndim > 1 and each.grad is not None
    }
    return {name: each.detach().cpu() for name, each in ({"the picture": images} | gradients).items()}
