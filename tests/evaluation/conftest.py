"""Networks of the real architectures' kinds that run in a millisecond, saved as users would have them."""

from functools import partial

import pytest
import timm
import torch
import transformers

import boxpaint
from boxpaint.data.demo_scenes import write_demo_scenes
from boxpaint.data.holdout import choose_held_out

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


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
def networks(dataset, tmp_path_factory):
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in ("tv-inception", "dinov2", "detector")}
    torch.manual_seed(0)
    timm.models._hub.save_for_hf(
        timm.create_model("test_resnet"), folders["tv-inception"], safe_serialization=True
    )
    transformers.Dinov2Model(transformers.Dinov2Config(**TINY, image_size=56)).save_pretrained(
        folders["dinov2"]
    )
    labels = {0: "giraffe", 1: dataset.classes[0].upper(), 2: dataset.classes[1]}
    config = transformers.YolosConfig(
        **TINY, intermediate_size=16, image_size=[32, 32], num_detection_tokens=5, id2label=labels
    )
    transformers.YolosForObjectDetection(config).save_pretrained(folders["detector"])
    transformers.YolosImageProcessor().save_pretrained(folders["detector"])
    return folders


@pytest.fixture(scope="session")
def evaluate(networks):
    """`boxpaint.evaluate` on the tiny feature networks."""
    own = {kind: networks[kind] for kind in ("tv-inception", "dinov2")}
    return partial(boxpaint.evaluate, networks=own, sides={"tv-inception": 75, "dinov2": 28}, device="cpu")


@pytest.fixture
def copies(dataset, tmp_path):
    """A folder with the dataset's own pictures as if someone had generated them."""
    folder = tmp_path / "copies"
    folder.mkdir()
    for path in dataset.splits["train"].paths:
        (folder / path.name).write_bytes(path.read_bytes())
    return folder
