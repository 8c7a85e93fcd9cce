import json
import pickle

import pytest
import tiny
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import boxpaint
from boxpaint import BoxpaintError, Layout, Model, Object

CLASSES = ["細胞", "[bold]", "a b"]
LAYOUTS = [Layout(objects=[Object(label="細胞", box=(0.1, 0.2, 0.7, 0.8))])]


@pytest.fixture
def saved(tmp_path):
    model = Model(tiny.generator(size=(48, 32)), CLASSES, {"細胞": 0, "[bold]": 7, "a b": 9})
    model.save(tmp_path / "model.safetensors")
    return model, tmp_path / "model.safetensors"


def test_a_model_comes_back_whole_from_its_file_or_its_folder(saved):
    model, path = saved
    for loaded in boxpaint.load(path, "cpu"), boxpaint.load(str(path.parent), "cpu"):
        assert (loaded.classes, loaded.class_ids, loaded.size) == (CLASSES, model.class_ids, (48, 32))
        assert loaded.generate(LAYOUTS) == model.generate(LAYOUTS)


def test_loading_leaves_the_callers_random_stream_alone(saved):
    before = torch.get_rng_state()
    boxpaint.load(saved[1]).generate(LAYOUTS)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "format version 99.*Upgrade"),
        ({"classes": ["one"]}, "do not fit the header"),
        ({"generator": {}}, "header is damaged"),
    ],
)
def test_a_header_that_cannot_be_used_is_named(saved, change, message):
    path = saved[1]
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["boxpaint"])
    save_file(load_file(path), other := path.with_name("other"), {"boxpaint": json.dumps(header | change)})
    with pytest.raises(BoxpaintError, match=message):
        boxpaint.load(other)


def test_other_files_are_refused(saved, tmp_path):
    save_file({"weight": torch.zeros(1)}, tmp_path / "foreign")
    (tmp_path / "cut").write_bytes(saved[1].read_bytes()[:-100])
    (tmp_path / "empty").touch()
    (tmp_path / "pickled").write_bytes(pickle.dumps({"weight": 1}))
    for name in "foreign", "cut", "empty", "pickled":
        with pytest.raises(BoxpaintError, match=f"{name}: is not a Boxpaint model"):
            boxpaint.load(tmp_path / name)
    with pytest.raises(BoxpaintError, match="no such file"):
        boxpaint.load(tmp_path / "absent")


def test_weights_that_are_not_finite_never_paint_black(saved):
    model, path = saved
    model.generator.norm.bias.data[0] = torch.nan
    model.save(path)
    with pytest.raises(BoxpaintError, match=r"model\.safetensors: is damaged: norm\.bias is not finite"):
        boxpaint.load(path)
    with pytest.raises(BoxpaintError, match="not finite"):
        model.generate(LAYOUTS)
