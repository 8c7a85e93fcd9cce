"""A penalty on objects whose own latent makes too little difference (after Mao et al., MSGAN, 2019).

The picture's latent and the layer noise already give all the variety that the discriminator asks for. So
without this, drawing one object again hardly changes it.
"""

import torch.nn.functional as F
from torch import Tensor

from boxpaint.models.lama.generator import Painted
from boxpaint.nn.layout_batch import LayoutBatch

_ENOUGH = 0.1  # the mean change inside an object, of pixels from -1 to 1
_CELLS = 32  # pictures are compared at about this size, where grain does not count


def sameness(painted: Painted, other: Tensor, layouts: LayoutBatch) -> Tensor:
    """How far objects fall short of changing enough in pictures with `other` latents, weighted by area."""
    cell = max(min(other.shape[2:]) // _CELLS, 1)
    change = F.avg_pool2d((painted.images - other).float(), cell).abs().mean(1, keepdim=True)
    shares = F.avg_pool2d(painted.shares.detach().float(), cell)[:, : layouts.valid.shape[1]]
    return (shares * (_ENOUGH - change)).mean((2, 3)).relu().sum(1).mean()
