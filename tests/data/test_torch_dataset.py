"""A dataset, and ObjBlur, in someone else's loop."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader

import boxpaint
from boxpaint import BoxpaintError, ObjBlur, TorchDataset
from boxpaint.curricula.object_count import ObjectCount
from boxpaint.data.holdout import with_validation
from boxpaint.data.images import open_rgb


def test_an_item_is_the_picture_with_its_boxes(scenes):
    data = TorchDataset(scenes, "48x32")
    records = with_validation(boxpaint.read_dataset(scenes)).splits["train"]
    assert len(data) == len(records) == len(list(data))
    item, record = data[-1], records[-1]
    pixels = torch.tensor(np.array(open_rgb(record.path).resize((48, 32), 2)))
    assert_close(item["image"], pixels.permute(2, 0, 1) / 127.5 - 1)
    assert_close(item["boxes"], torch.tensor([each.box for each in record.layout.objects]))
    assert [data.classes[label] for label in item["labels"]] == [each.label for each in record.layout.objects]


def test_the_pictures_that_evaluate_scores_are_not_trained_on(scenes):
    whole = boxpaint.read_dataset(scenes)
    whole = replace(whole, splits={"train": whole.splits["train"]})
    train, val = (len(TorchDataset(whole, 32, split=name)) for name in ("train", "val"))
    assert val >= 2 and train + val == len(whole.splits["train"])


def test_boxes_are_mirrored_with_their_picture(scenes):
    plain, data = TorchDataset(scenes, 32)[0], TorchDataset(scenes, 32, mirror=True)
    mirrored = [item for item in (data[0] for _ in range(20)) if not item["image"].equal(plain["image"])]
    assert 3 < len(mirrored) < 17
    assert_close(mirrored[0]["image"], plain["image"].flip(2))
    assert_close(mirrored[0]["boxes"][:, [2, 0]], 1 - plain["boxes"][:, [0, 2]])


def test_a_batch_is_padded_even_for_a_picture_without_boxes(scenes):
    few = TorchDataset(scenes, 32, curriculum=ObjectCount())[0]
    many = TorchDataset(scenes, 32)[0]
    none = many | {"boxes": many["boxes"][:0], "labels": many["labels"][:0]}
    batch = TorchDataset.collate([few, many, none])
    assert batch["valid"].sum(1).tolist() == [1, len(many["labels"]), 0]
    assert_close(batch["boxes"][batch["valid"]], torch.cat([few["boxes"], many["boxes"]]))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_progress_reaches_a_persistent_worker(scenes, start):
    if start not in torch.multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {start}")
    data = copy.deepcopy(TorchDataset(scenes, 32, curriculum=ObjBlur(p_objects=1)))
    options = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": start}
    loader, seen = DataLoader(data, len(data), collate_fn=data.collate, **options), []
    for data.progress in 0, 0.5, 1:
        (batch,) = loader
        assert_close(batch["image"][0], data[0]["image"])
        seen.append(batch["image"])
    assert (seen[0] - seen[2]).abs().mean() > (seen[1] - seen[2]).abs().mean() > 0


@pytest.mark.parametrize("boxes", [[[0.1, 0.2, 0.5, 0.9], [0.6, 0, 1, 0.3]], []])
def test_one_picture_is_blurred_as_it_is_in_a_batch(boxes):
    blur, image = ObjBlur(p_objects=0), torch.randint(256, (3, 24, 32), dtype=torch.uint8)
    for given in boxes, torch.tensor(boxes), np.array(boxes):
        assert blur(image, given, 0.2).equal(blur(image[None], [boxes], 0.2)[0])
    assert not blur(image, boxes, 0.2).equal(image)
    assert blur(image, boxes, 1) is image


@pytest.mark.parametrize("image", [torch.rand(24, 32, 3), torch.rand(1, 24, 32, 3), np.zeros((3, 24, 32))])
def test_a_picture_with_its_channels_last_is_refused(image):
    with pytest.raises(BoxpaintError, match="Put the channels first"):
        ObjBlur()(image, [[0.1, 0.2, 0.5, 0.9]], 0)
