"""The generator against outputs of the authors' own, on narrow networks with random weights."""

import re

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from boxpaint.layout_batch import LayoutBatch
from boxpaint.models.generator import Draws, Generator
from boxpaint.size import Size
from boxpaint.training.presets import lama

RENAMES = {
    r"^module\.": "",
    r"weight_orig$": "weight",
    r"weight_([uv])$": r"\1",
    r"mask_regress\.mask_adjust_alpha": "adaption.gate",
    r"mask_regress\.(key|query)_affine": r"adaption.\1",
    r"mask_regress\.query_local": "adaption.local",
    r"mask_regress\.conv(\d)": lambda found: f"object_masks.blocks.{int(found[1]) - 1}",
    r"mask_regress\.final\.2": "object_masks.to_mask",
    r"mask_regress": "object_masks",
    r"(conv|final)\.0": "norm",
    r"conv\.2": "conv",
    r"final\.2": "to_rgb",
    r"\bfc\b": "start",
    r"label_embedding\.weight": "classes",
    r"style_mapping\.(\d)": lambda found: f"style.{int(found[1]) // 2}",
    r"res(\d)": r"blocks.\1",
    r"\.b(\d)\.": r".norm\1.",
    r"alpha": "gate",
    r"weight_proj": "gamma",
    r"bias_proj": "beta",
    r"batch_norm2d": "batch_norm",
    r"c_sc": "shortcut",
    r"noise_weight_seed": "strength",
}


def our_weights(theirs):
    order = sorted({found[1] for key in theirs if (found := re.search(r"\.res(\d)", key))})
    weights = {}
    for key, tensor in theirs.items():
        key = re.sub(r"res(\d)", lambda found: f"res{order.index(found[1])}", key)
        for pattern, replacement in RENAMES.items():
            key = re.sub(pattern, replacement, key)
        weights[key] = tensor[0] if key.endswith("strength") else tensor
    return weights


@pytest.mark.parametrize("side", [64, 128])
def test_generator_reproduces_the_authors_outputs(real_data, side):
    weights = our_weights(torch.load(real_data / f"lama-checkpoints/lama-{side}.pth", weights_only=True))
    expected = load_file(real_data / f"lama-checkpoints/lama-{side}-expected.safetensors")
    settings = lama(Size(side, side), 1, torch.device("cpu")).generator
    generator = Generator(settings.model_copy(update={"width": len(weights["norm.weight"])}), 184).eval()
    generator.load_state_dict(weights)

    labels, (start, extent) = expected["category_ids"], expected["boxes_xywh"].split(2, -1)
    valid = labels > 0
    layouts = LayoutBatch(
        torch.cat([start, start + extent], -1), labels, valid, valid.flatten().nonzero()[:, 0]
    )
    draws = Draws(expected["z_image"], expected["z_objects"][valid], torch.zeros(3, generator.noise_length))
    for ours, name in zip(
        generator(layouts, draws)[:3], ("image", "raw_masks", "adapted_masks"), strict=True
    ):
        assert_close(ours, expected[name], atol=1e-4, rtol=0)
