import torch
import torch.nn.functional as F
from torch.testing import assert_close

from boxpaint.nn.basics import BlockStyle
from boxpaint.nn.norm import BatchGroupNorm, pixel_shares


def test_batch_group_norm_equals_the_formula_summed_object_by_object():
    norm = BatchGroupNorm(8, 6, BlockStyle(gate_start=0.7))
    norm.rho.data.fill_(0.3)
    x, styles, masks = 2 * torch.randn(2, 8, 4, 6) + 1, torch.randn(2, 3, 6), torch.rand(2, 3, 8, 12)
    small = F.interpolate(masks, (4, 6), mode="bilinear")
    small = small / (small.sum(1, keepdim=True) + 1e-4)
    gamma, beta = ((small[:, :, None] * f(styles)[..., None, None]).sum(1) for f in (norm.gamma, norm.beta))
    h = 0.7 * F.batch_norm(x, None, None, training=True) + 0.3 * F.group_norm(x, 4)
    assert_close(norm(x, styles, pixel_shares(masks, (4, 6))), h + 0.7 * (gamma * h + beta))
