import pytest
import tiny
import torch
from torch.testing import assert_close

from boxpaint.models.lama.generator import LamaGenerator
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.registry import PRESETS
from boxpaint.size import Size

CPU = torch.device("cpu")


def paint(generator, layouts):
    return generator(layouts, generator.random_inputs(layouts, torch.Generator().manual_seed(1)))


@pytest.mark.parametrize(("side", "published"), [(64, 14_849_438), (128, 12_701_299), (256, 22_635_336)])
def test_preset_lama_has_the_authors_parameter_count(side, published):
    with torch.device("meta"):
        generator = LamaGenerator(PRESETS["lama"](Size(side, side), tiny.SPLIT, CPU).generator, 184)
    assert sum(parameter.numel() for parameter in generator.parameters()) == published


@pytest.mark.parametrize("preset", ["fast", "lama", "lostgan-v1", "lostgan-v2"])
@pytest.mark.parametrize("size", [Size(32, 32), Size(96, 64), Size(45, 70), Size(192, 128)], ids=str)
def test_presets_paint_any_size(preset, size):
    config = PRESETS[preset](size, tiny.SPLIT, CPU).changed({"generator.width": 4, "generator.mask_width": 8})
    generator = LamaGenerator(config.generator, 3)
    assert 3 <= min(generator.shapes[0]) <= 6
    assert paint(generator, tiny.layouts([1, 2])).images.shape == (2, 3, size.height, size.width)


def test_the_background_shows_where_objects_let_it_through():
    raw = paint(tiny.generator(), tiny.layouts([3, 0])).raw_masks
    assert_close(raw[:, -1], (1 - raw[:, :-1]).prod(1))


def test_taint_mixes_in_an_even_mask():
    generator, layouts = tiny.generator(background="none").eval(), tiny.layouts([4, 2])
    clean = paint(generator, layouts).raw_masks
    tainted = generator(
        layouts, generator.random_inputs(layouts, torch.Generator().manual_seed(1))._replace(taint=0.3)
    ).raw_masks
    even = torch.tensor([[0.25] * 4, [0.5, 0.5, 0, 0]])
    assert_close(tainted, 0.7 * clean + 0.3 * even[..., None, None])


def test_softmax_fusion_starts_at_a_temperature_of_nine_tenths():
    painted = paint(tiny.generator(adaption="softmax-fusion"), tiny.layouts([3]))
    assert_close(painted.adapted_masks, (painted.raw_masks / 0.9).softmax(1))


def test_lostgan_has_no_gates_group_norm_or_layer_noise():
    generator = LamaGenerator(
        PRESETS["lostgan-v1"](Size(64, 64), tiny.SPLIT, CPU).changed({"generator.width": 4}).generator, 3
    ).eval()
    learned = {name.rpartition(".")[2] for name, each in generator.named_parameters() if each.requires_grad}
    assert learned == {"classes", "weight", "bias"}
    assert generator.object_masks(torch.randn(1, 256)).shape == (1, 16, 16)


def test_lostgan_v2_refines_masks_inside_their_boxes():
    generator = tiny.generator(family="lostgan-v2", adaption="none", background="none")
    layouts = LayoutBatch.pad([[(0, 0, 0.5, 1), (0, 0, 1, 1)]], [[0, 1]])
    painted = paint(generator, layouts)
    assert len(generator.refinements) == len(generator.blocks) - 1
    assert not painted.shares[0, 0, :, 26:].any()
    assert (painted.shares - painted.adapted_masks / painted.adapted_masks.sum(1)).abs().max() > 0.02


def test_a_background_object_shares_the_other_objects_batch_statistics():
    generator = tiny.generator(background="object")
    before = generator.object_masks.norm.num_batches_tracked.clone()
    paint(generator, tiny.layouts([2, 1]))
    assert generator.object_masks.norm.num_batches_tracked == before + 1
