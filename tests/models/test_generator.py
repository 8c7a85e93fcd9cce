import pytest
import tiny
import torch
from torch.testing import assert_close

from boxpaint.layout_batch import LayoutBatch
from boxpaint.models.generator import Generator
from boxpaint.size import Size
from boxpaint.training.presets import PRESETS

CPU = torch.device("cpu")


def paint(generator, layouts):
    return generator(layouts, generator.draw(layouts, torch.Generator().manual_seed(1)))


@pytest.mark.parametrize(("side", "published"), [(64, 14_849_438), (128, 12_701_299), (256, 22_635_336)])
def test_preset_lama_has_the_authors_parameter_count(side, published):
    with torch.device("meta"):
        generator = Generator(PRESETS["lama"](Size(side, side), 1, CPU).generator, 184)
    assert sum(parameter.numel() for parameter in generator.parameters()) == published


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("size", [Size(32, 32), Size(96, 64), Size(45, 70), Size(192, 128)], ids=str)
def test_presets_paint_any_size(preset, size):
    config = PRESETS[preset](size, 1, CPU).changed({"generator.width": 4, "generator.mask_width": 8})
    generator = Generator(config.generator, 3)
    assert 3 <= min(generator.shapes[0]) <= 6
    assert paint(generator, tiny.layouts([1, 2])).images.shape == (2, 3, size.height, size.width)


@pytest.mark.parametrize("background", [True, False])
@pytest.mark.parametrize("counts", [[0], [0, 0], [1], [0, 150]], ids=str)
def test_any_number_of_objects_trains(background, counts):
    generator = tiny.generator(background=background)
    paint(generator, tiny.layouts(counts)).images.square().mean().backward()
    assert all(each.isfinite().all() for each in generator.state_dict().values())
    assert all(each.grad.isfinite().all() for each in generator.parameters() if each.grad is not None)


def test_gradients_reach_every_parameter():
    generator = tiny.generator()
    paint(generator, tiny.layouts([3, 2])).images.square().mean().backward()
    assert [
        name for name, each in generator.named_parameters() if each.grad is None or not each.grad.any()
    ] == []


def test_padding_changes_nothing_even_in_batch_statistics():
    layouts = tiny.layouts([1, 3])
    boxes, labels, valid = (
        torch.cat([each, torch.zeros_like(each)], 1)
        for each in (layouts.boxes, layouts.labels, layouts.valid)
    )
    padded = LayoutBatch(boxes, labels, valid, valid.flatten().nonzero()[:, 0])
    assert_close(paint(tiny.generator(), padded).images, paint(tiny.generator(), layouts).images)


def test_the_background_shows_where_objects_let_it_through():
    raw = paint(tiny.generator(), tiny.layouts([3, 0])).raw_masks
    assert_close(raw[:, -1], (1 - raw[:, :-1]).prod(1))
