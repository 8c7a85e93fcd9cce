"""Starting a new generator at the data's mean colour and at low contrast.

Its last batch norm holds the output's mean and variance fixed, and the few parameters after it move slowly.
A generator that starts far from the data finds a quicker way: one huge blob in one picture of each batch,
which shifts the statistics for all the rest. The blob then stays for good.
"""

import torch
from torch import Tensor

from boxpaint.models.lama.generator import Generator


@torch.no_grad()
def start_at_colours(generator: Generator, images: Tensor) -> None:
    """`images` [B, 3, H, W] are real ones, from -1 to 1."""
    spread, mean = torch.std_mean(images, (0, 2, 3))
    assert generator.to_rgb.bias is not None
    generator.to_rgb.bias.copy_(mean.clamp(-0.95, 0.95).atanh())
    generator.norm.weight.fill_(spread.mean().clamp(min=0.05))
