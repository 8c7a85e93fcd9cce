"""Each rewritten operation against the plain one, in values and in gradients."""

from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

from boxpaint.nn.convolutions import Conv, DownConv, UpConv
from boxpaint.nn.packing import pack_frozen
from boxpaint.nn.spectral import Linear, fold_for_inference, refine_spectral_norms
from boxpaint.runtime.devices import has_bfloat16

PLAIN = {
    Conv: lambda x, weight, bias: F.conv2d(x, weight, bias, padding=1),
    UpConv: lambda x, weight, bias: F.conv2d(F.interpolate(x, scale_factor=2), weight, bias, padding=1),
    DownConv: lambda x, weight, bias: F.avg_pool2d(F.conv2d(x, weight, bias, padding=1), 2),
}


def trained(layer):
    for parameter in layer.parameters():
        parameter.data.normal_()
    refine_spectral_norms(layer, 500)
    return layer


@pytest.mark.parametrize("kind", PLAIN)
@pytest.mark.parametrize("shape", [(8, 8), (5, 7)])
def test_folded_convolution_equals_the_plain_steps(kind, shape):
    layer = trained(kind(3, 5).double())
    x = torch.randn(2, 3, *shape, dtype=torch.double, requires_grad=True)
    weight = layer.weight / torch.linalg.matrix_norm(layer.weight.flatten(1), 2)
    ours, plain = layer(x), PLAIN[kind](x, weight, layer.bias)
    assert_close(ours, plain)
    inputs, upstream = (x, layer.weight, layer.bias), torch.randn_like(plain)
    assert_close(torch.autograd.grad(ours, inputs, upstream), torch.autograd.grad(plain, inputs, upstream))


def test_forward_leaves_the_singular_vectors_alone():
    layer = Linear(6, 4)
    layer.weight.data.normal_()
    before = layer.u.clone()
    (layer(torch.randn(2, 6)).sum() + layer(torch.randn(2, 6)).sum()).backward()
    assert torch.equal(layer.u, before)


def test_folding_keeps_the_output_and_training_undoes_it():
    layer, x = trained(UpConv(3, 4)), torch.randn(1, 3, 4, 4)
    expected = layer(x)
    fold_for_inference(layer)
    assert torch.equal(layer(x), expected)
    assert "folded" not in layer.state_dict()
    layer.train()(x).sum().backward()
    assert layer.weight.grad.abs().sum() > 0


@pytest.mark.parametrize("kind", [Conv, UpConv])
def test_a_packed_kernel_convolves_as_the_plain_one_and_follows_new_weights(kind):
    layer = kind(96, 80)
    for shape in (1, 96, 5, 7), (3, 96, 16, 16), (0, 96, 4, 4):
        x = torch.randn(shape).contiguous(memory_format=torch.channels_last)
        layer.weight.data.normal_(std=0.03), layer.bias.data.normal_()
        refine_spectral_norms(layer)
        fold_for_inference(layer)
        with torch.inference_mode():
            other_shape_first = layer(torch.zeros(1, 96, 4, 4))
            packed = layer(x)
        assert_close(other_shape_first[0, :, 0, 0], layer.bias)
        assert_close(packed, deepcopy(layer)(x))
        if has_bfloat16(x.device):
            with torch.inference_mode(), torch.autocast("cpu"):
                assert_close(layer(x), packed.bfloat16(), atol=0.05, rtol=0.02)


def test_a_packed_frozen_network_gives_what_the_plain_one_does():
    plain = nn.Sequential(
        nn.Conv2d(32, 64, (1, 7), padding=(0, 3), bias=False),
        nn.Conv2d(64, 64, 3, stride=2, dilation=2, groups=2),
        nn.Conv2d(64, 64, 3, padding=1, padding_mode="reflect"),
        nn.Conv2d(64, 64, 3, padding="same"),
        nn.AdaptiveAvgPool2d((2, 64)),
        nn.Linear(64, 80),
    )
    pack_frozen(packed := deepcopy(plain))
    for shape in (2, 32, 9, 11), (1, 32, 20, 8):
        with torch.inference_mode():
            assert_close(packed(x := torch.randn(shape)), plain(x))
    packed(torch.randn(shape)).sum().backward()
    assert packed[0].weight.grad.any()
