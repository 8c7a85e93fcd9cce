import pytest
import torch
import torchvision.transforms.functional as T
from torch.testing import assert_close

from boxpaint import BoxpaintError, ObjBlur
from boxpaint.curricula.schedules import SCHEDULES

BOXES = [torch.tensor([[0.25, 0.125, 0.75, 0.5], [0.5, 0.25, 1.0, 0.75]]), torch.empty(0, 4)]


@pytest.mark.parametrize("p_objects", [0, 1])
@pytest.mark.parametrize("progress", [0, 0.3, 0.9])
def test_equals_cutting_and_pasting_picture_by_picture(p_objects, progress):
    images = torch.rand(2, 3, 32, 32)
    original = images.clone()
    result = ObjBlur(start_size=4, p_objects=p_objects)(images, BOXES, progress)
    for sharp, boxes, ours in zip(original, BOXES, result, strict=True):
        blurred = T.resize(T.resize(sharp, int(progress * 28 + 4)), 32)
        canvas, patch = (sharp.clone(), blurred) if p_objects else (blurred, sharp)
        for x0, y0, x1, y1 in (boxes * 32).int():
            canvas[:, y0:y1, x0:x1] = patch[:, y0:y1, x0:x1]
        assert_close(ours, canvas)
    assert torch.equal(images, original)


@pytest.mark.parametrize("p_objects", [0, 0.3, 1])
def test_each_picture_has_its_own_fair_coin(p_objects):
    images = torch.rand(2000, 1, 8, 8)
    result = ObjBlur(p_objects=p_objects)(images, [[(0, 0, 1, 1)]] * 2000, progress=0)
    blurred = (result != images).flatten(1).any(1).float().mean()
    assert blurred == pytest.approx(p_objects, abs=0.03 if p_objects == 0.3 else 0)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_schedules_fall_from_one_to_zero_within_their_share(schedule):
    strengths = [ObjBlur(schedule=schedule, share=0.5).strength(step / 100) for step in range(101)]
    assert strengths[0] == 1
    assert strengths == sorted(strengths, reverse=True)
    assert 0 < strengths[49] <= 0.25
    assert set(strengths[50:]) == {0}


def test_a_function_is_a_schedule_and_is_stored_as_its_values():
    blur = ObjBlur(schedule=lambda time: 1 - time**2)
    assert blur.strength(0.5) == 0.75
    assert ObjBlur.model_validate_json(blur.model_dump_json()).strength(0.333) == pytest.approx(
        1 - 0.333**2, abs=1e-4
    )


def test_the_end_leaves_pictures_untouched():
    images = torch.rand(2, 3, 16, 16)
    assert torch.equal(ObjBlur()(images, BOXES, 1), images)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float64])
def test_type_and_shape_are_kept(dtype):
    images = torch.randint(256, (2, 3, 20, 36)).to(dtype)
    result, exact = (ObjBlur(p_objects=0)(each, BOXES, 0.1) for each in (images, images.float()))
    assert result.dtype == dtype
    assert_close(result.float(), exact, atol=0.5, rtol=0)


@pytest.mark.parametrize(
    ("boxes", "progress", "message"),
    [
        ([[(2, 2, 9, 9)], []], 0, "fractions"),
        ([torch.zeros(4, 5), []], 0, r"not \[4, 5\]"),
        (BOXES[:1], 0, "B sets of boxes"),
        (BOXES, -1, "from 0 to 1"),
    ],
)
def test_mistakes_are_named(boxes, progress, message):
    with pytest.raises(BoxpaintError, match=message):
        ObjBlur()(torch.rand(2, 3, 16, 16), boxes, progress)


def test_an_unknown_schedule_gets_the_nearest_names():
    with pytest.raises(ValueError, match="Nearest names: 'linear'"):
        ObjBlur(schedule="liner")


@pytest.mark.parametrize("progress", [0, 1])
def test_widths_and_heights_are_not_taken_for_corners(progress):
    with pytest.raises(BoxpaintError, match="two corners"):
        ObjBlur()(torch.rand(1, 3, 8, 8), [[[0.1, 0.1, 0.5, 0.5], [0.6, 0.2, 0.25, 0.5]]], progress)
