"""Networks of the real architectures' kinds that run in a millisecond, saved as users would have them."""

from functools import partial

import pytest
import tiny
import torch
import transformers

import boxpaint
from boxpaint.data.demo_scenes import write_demo_scenes
from boxpaint.data.holdout import choose_held_out


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """80 drawn scenes without splits, none of which `tiny_run` has seen."""
    folder = tmp_path_factory.mktemp("eighty")
    write_demo_scenes(folder, count=80, seed=1)
    return boxpaint.read_dataset(folder)


@pytest.fixture(scope="session")
def held(dataset):
    """How many of them are scored."""
    return len(choose_held_out(dataset))


@pytest.fixture(scope="session")
def networks(dataset, feature_networks, tmp_path_factory):
    folders = feature_networks | {"detector": tmp_path_factory.mktemp("detector")}
    torch.manual_seed(0)
    labels = {0: "giraffe", 1: dataset.classes[0].upper(), 2: dataset.classes[1]}
    config = transformers.YolosConfig(
        **tiny.TRANSFORMER, intermediate_size=16, image_size=[32, 32], num_detection_tokens=5, id2label=labels
    )
    transformers.YolosForObjectDetection(config).save_pretrained(folders["detector"])
    transformers.YolosImageProcessor().save_pretrained(folders["detector"])
    return folders


@pytest.fixture(scope="session")
def evaluate(feature_networks):
    """`boxpaint.evaluate` on the tiny feature networks."""
    return partial(boxpaint.evaluate, networks=feature_networks, sides=tiny.SIDES, device="cpu")


@pytest.fixture
def copies(dataset, tmp_path):
    """A folder with the dataset's own pictures as if someone had generated them."""
    folder = tmp_path / "copies"
    folder.mkdir()
    for path in dataset.splits["train"].paths:
        (folder / path.name).write_bytes(path.read_bytes())
    return folder
