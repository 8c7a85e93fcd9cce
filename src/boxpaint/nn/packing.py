"""Convolving with kernels that are already in oneDNN's own layout, as torch's compiler does.

Otherwise torch converts each kernel at every call, which is an eighth of painting with the paper's generator.
"""

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

_LEAST_VALUES = 2**16  # a smaller kernel is converted in no time
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))
_packed = WeakTensorKeyDictionary()  # not in the layers, since packed tensors cannot be copied or pickled


def pays_to_pack(folded: Tensor | None) -> bool:
    """Packed convolutions have no gradient, hence inference mode."""
    if folded is None or not (_HAS_ONEDNN and folded.is_cpu and torch.is_inference_mode_enabled()):
        return False
    return folded.dtype == torch.float32 and folded.numel() >= _LEAST_VALUES


def convolve_packed(x: Tensor, kernel: Tensor, bias: Tensor | None, upwards: bool) -> Tensor:
    """A convolution that keeps the size, or `upwards` a transposed 4x4 one that doubles it."""
    ops, padding = torch.ops.mkldnn, [(kernel.shape[-1] - 1) // 2] * 2
    if upwards:  # padding, output padding, stride, dilation, groups
        geometry = [padding, [0, 0], [2, 2], [1, 1], 1]
        pack, convolve = ops._reorder_convolution_transpose_weight, ops._convolution_transpose_pointwise
    else:
        geometry = [padding, [1, 1], [1, 1], 1]
        pack, convolve = ops._reorder_convolution_weight, ops._convolution_pointwise
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else kernel.dtype
    by_dtype = _packed.setdefault(kernel, {})
    if dtype not in by_dtype:
        by_dtype[dtype] = pack(kernel.to(dtype), *geometry, list(x.shape))
    bias = None if bias is None else bias.to(dtype)
    return convolve(x.to(dtype), by_dtype[dtype], bias, *geometry, "none", [], "")
