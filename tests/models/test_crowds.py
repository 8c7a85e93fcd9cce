"""LAMA with more objects than it can hold masks for."""

import pytest
import tiny
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from boxpaint.models.lama import crowds


@pytest.fixture(autouse=True)
def small_crowds(monkeypatch):
    for name, value in {"_CROWD": 8, "_CROWD_VALUES": 0, "_PART_VALUES": 2**15}.items():
        monkeypatch.setattr(crowds, name, value)


class LargestTensor(TorchDispatchMode):
    values = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.values = max(self.values, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


@pytest.mark.parametrize("taint", [0, 0.3])
@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"background": "none"},
        {"background": "object", "context": True},
        {"family": "lostgan-v1", "adaption": "none"},
        {"family": "lostgan-v2", "adaption": "none"},
        {"adaption": "softmax"},
    ],
    ids=str,
)
def test_a_crowd_is_painted_as_the_training_pass_paints_it(variant, taint):
    generator, layouts = tiny.generator(**variant).eval(), tiny.layouts([70, 3])
    inputs = generator.random_inputs(layouts, torch.default_generator)._replace(taint=taint)
    plain = generator(layouts, inputs).images
    with torch.inference_mode():
        torch.testing.assert_close(generator.paint(layouts, inputs).images, plain, atol=1e-4, rtol=0)


def test_no_tensor_holds_a_mask_for_each_object():
    generator, layouts = tiny.generator().eval(), tiny.layouts([1000])
    inputs = generator.random_inputs(layouts, torch.default_generator)
    with torch.inference_mode(), LargestTensor() as largest:
        generator.paint(layouts, inputs)
    assert 0 < largest.values < 1000 * 32 * 32 / 4
