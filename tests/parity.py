"""Narrow networks and inputs made from seeds. benchmarks/peer_outputs.py gives them to the authors' code."""

from pathlib import Path

import numpy as np
import torch

from boxpaint.models.base import Inputs
from boxpaint.models.discriminators.resnet import ResNetSettings
from boxpaint.models.lama.paper import paper_generator
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.nn.spectral import refine_spectral_norms
from boxpaint.runtime.seeds import derive_seed
from boxpaint.size import Size

EXPECTED = Path(__file__).parent / "models" / "authors-outputs.safetensors"
SIDES, WIDTH, CLASSES = (64, 128, 256), 4, 4
# Large boxes come first, which is the order that the authors' discriminator returns them in.
BOXES = [[(0.05, 0.1, 0.8, 0.7), (0.3, 0.2, 1.0, 0.55)], [(0.0, 0.35, 0.6, 1.0), (0.4, 0.5, 0.7, 0.9)]]
LAYOUTS = LayoutBatch.pad(BOXES, [[1, 2], [3, 1]])


def normal(name, *shape):
    return torch.from_numpy(np.random.default_rng(derive_seed(0, name)).standard_normal(shape)).float()


def seeded(network):
    """Every gate is open, so that each part affects the result."""
    for name, tensor in network.state_dict().items():
        values = normal(name, *tensor.shape)
        if name == "adaption.gate":
            tensor.fill_(0.02)  # more would saturate its tanh
        elif tensor.ndim == 0 or name.endswith(("running_var", "norm.weight")):
            tensor.copy_(0.3 + 0.6 * values.sigmoid())
        else:
            tensor.copy_(values * (0.1 if tensor.ndim == 1 else 1))
    refine_spectral_norms(network, iterations=3)
    return network.eval().requires_grad_(False)


def generator_and_inputs(side):
    generator = seeded(paper_generator(Size(side, side), WIDTH).build(CLASSES))
    noise = 0.1 * normal("noise", 2, generator.noise_length)
    return generator, Inputs(normal("image", 2, 128), normal("objects", 4, 128), noise)


def discriminator_and_images(side):
    discriminator = seeded(ResNetSettings(width=WIDTH).build(Size(side, side), CLASSES))
    coarse = torch.nn.functional.interpolate(normal("coarse", 2, 3, 8, 8), (side, side))
    return discriminator, coarse + 0.3 * normal("fine", 2, 3, side, side)


def thinned(maps):
    """13 x 13 pixels, of both parities, from edge to edge."""
    at = torch.linspace(0, maps.shape[-1] - 1, 13).round().long()
    return maps[..., at, :][..., at].contiguous()
