"""Layers whose weights are already in oneDNN's own layout, as torch's compiler keeps them.

Otherwise torch converts each kernel at every call, which is an eighth of painting with the paper's generator.
And it leaves float32 linear layers to MKL, which runs at about half of oneDNN's speed on AMD's CPUs.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakTensorKeyDictionary

from boxpaint.nn.basics import is_plain_inference

_LEAST_VALUES = 2**12  # a smaller kernel is converted in no time
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))
_OPS = torch.ops.mkldnn
_packed = WeakTensorKeyDictionary()  # not in the layers, since packed tensors cannot be copied or pickled


def pays_to_pack(weight: Tensor | None) -> bool:
    """For a weight that will not change. Packed layers have no gradient, and the compiler packs its own."""
    if weight is None or not (_HAS_ONEDNN and weight.is_cpu and is_plain_inference()):
        return False
    return weight.dtype == torch.float32 and weight.numel() >= _LEAST_VALUES


def convolve_packed(x: Tensor, kernel: Tensor, bias: Tensor | None, upwards: bool) -> Tensor:
    """A convolution that keeps the size, or `upwards` a transposed 4x4 one that doubles it."""
    padding = [(kernel.shape[-1] - 1) // 2] * 2
    if not upwards:
        return _convolve(x, kernel, bias, padding, [1, 1], [1, 1], 1)
    geometry = padding, [0, 0], [2, 2], [1, 1], 1  # then output padding, stride, dilation and groups
    operands = _operands(
        x, kernel, bias, lambda each: _OPS._reorder_convolution_transpose_weight(each, *geometry, x.shape)
    )
    return _OPS._convolution_transpose_pointwise(*operands, *geometry, "none", [], "")


def pack_frozen(network: nn.Module) -> None:
    """Have a network's plain layers pack their weights when that pays. These must never change again."""
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _PackedLinear
        elif (
            type(layer) is nn.Conv2d and layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
        ):
            layer.__class__ = _PackedConv


class _PackedLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if not pays_to_pack(self.weight):
            return super().forward(x)
        operands = _operands(x, self.weight, self.bias, _OPS._reorder_linear_weight)
        return _OPS._linear_pointwise(*operands, "none", [], "")


class _PackedConv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if not pays_to_pack(self.weight):
            return super().forward(x)
        return _convolve(x, self.weight, self.bias, self.padding, self.stride, self.dilation, self.groups)


def _convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, *geometry: object) -> Tensor:
    """`geometry` is the padding, the stride, the dilation and the groups."""
    operands = _operands(
        x, kernel, bias, lambda each: _OPS._reorder_convolution_weight(each, *geometry, x.shape)
    )
    return _OPS._convolution_pointwise(*operands, *geometry, "none", [], "")


def _operands(
    x: Tensor, weight: Tensor, bias: Tensor | None, pack: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor, Tensor | None]:
    """In autocast's dtype, if it is on. The weight is packed only the first time."""
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else weight.dtype
    by_dtype = _packed.setdefault(weight, {})
    if dtype not in by_dtype:
        by_dtype[dtype] = pack(weight.to(dtype))
    return x.to(dtype), by_dtype[dtype], None if bias is None else bias.to(dtype)
