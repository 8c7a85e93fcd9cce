import pytest
import tiny
import torch
from torch.testing import assert_close

import boxpaint
from boxpaint import BoxpaintError, ObjBlur
from boxpaint.curricula.blur import WholeBlur
from boxpaint.curricula.class_difficulty import ClassDifficulty
from boxpaint.curricula.object_count import ObjectCount
from boxpaint.registry import CURRICULA, PRESETS

CLASSES = ["sun", "tree", "sky"]


@pytest.fixture(params=CURRICULA.values(), ids=lambda kind: kind.__name__)
def curriculum(request):
    return request.param(**{"scores": {"sky": 0.9, "sun": 0.5}} if request.param is ClassDifficulty else {})


def ease(curriculum, images, layouts, progress):
    return curriculum.ease(images, layouts, CLASSES, progress, torch.Generator().manual_seed(0))


def test_every_curriculum_starts_easy_and_ends_untouched(curriculum):
    images, layouts = torch.rand(3, 3, 16, 16), tiny.layouts([5, 0, 9])
    for progress, untouched in (0, curriculum.name == "none"), (1, True):
        eased, kept = ease(curriculum, images, layouts, progress)
        assert (torch.equal(eased, images) and torch.equal(kept.slots, layouts.slots)) == untouched
        assert torch.equal(kept.unpack(kept.pack(kept.boxes)), kept.boxes)


def test_padding_changes_nothing(curriculum):
    images, layouts = torch.rand(2, 3, 16, 16), tiny.layouts([4, 9])
    narrow = layouts.keeping(torch.arange(9) < 4)
    cut = type(layouts)(narrow.boxes[:, :4], narrow.labels[:, :4], narrow.valid[:, :4], torch.arange(8))
    (wide_images, wide), (cut_images, cut) = (ease(curriculum, images, each, 0.4) for each in (narrow, cut))
    assert torch.equal(wide_images, cut_images)
    assert torch.equal(wide.pack(wide.boxes), cut.pack(cut.boxes))


@pytest.mark.parametrize("preset", ["fast", "lama"])
def test_every_curriculum_trains_with_any_preset(curriculum, preset, scenes, tmp_path):
    options = tiny.training(curriculum=curriculum.model_dump())
    run = boxpaint.train(scenes, tmp_path, preset=preset, steps=2, **options)
    assert run.read_record().config.curriculum == curriculum
    assert run.log()[-1]["step"] == 2


def test_whole_blur_is_objblur_with_a_box_over_the_frame():
    images = torch.rand(1, 3, 16, 16)
    assert_close(
        ease(WholeBlur(), images, tiny.layouts([2]), 0.3)[0],
        ObjBlur(p_objects=1)(images, [[(0, 0, 1, 1)]], 0.3),
    )


@pytest.mark.parametrize(("progress", "admitted"), [(0, {2}), (0.5, {2, 0}), (0.7, {0, 1, 2})])
def test_classes_join_from_the_easiest(progress, admitted):
    _, kept = ease(
        ClassDifficulty(scores={"sky": 0.9, "sun": 0.5}), torch.rand(1, 3, 8, 8), tiny.layouts([30]), progress
    )
    assert set(kept.pack(kept.labels).tolist()) == admitted


@pytest.mark.parametrize(
    ("scores", "message"), [({}, "needs a score"), ({"skye": 1}, "Nearest names: 'sky'")]
)
def test_class_scores_are_checked_before_training(scenes, tmp_path, scores, message):
    with pytest.raises(BoxpaintError, match=message):
        boxpaint.train(
            scenes, tmp_path, settings={"curriculum.name": "class-difficulty", "curriculum.scores": scores}
        )


@pytest.mark.parametrize(("progress", "counts"), [(0, [1, 0, 1]), (0.45, [5, 0, 2]), (0.99, [10, 0, 3])])
def test_the_object_count_rises_from_one_to_all(progress, counts):
    assert (
        ease(ObjectCount(), torch.rand(3, 3, 8, 8), tiny.layouts([10, 0, 3]), progress)[1]
        .valid.sum(1)
        .tolist()
        == counts
    )


def test_a_curriculum_chosen_by_name_starts_from_its_own_defaults():
    config = PRESETS["fast"](None, 1, torch.device("cpu"))
    assert config.curriculum.strength(0) == 0
    assert config.changed({"curriculum.name": "blur"}).curriculum == WholeBlur()
