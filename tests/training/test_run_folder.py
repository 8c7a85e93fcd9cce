"""What a run's folder holds, and what is refused in it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from safetensors.torch import load_file

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.data.demo_scenes import write_demo_scenes
from boxpaint.data.holdout import choose_held_out, with_validation
from boxpaint.runtime.files import locked


@pytest.fixture
def folder(tiny_run, tmp_path):
    return shutil.copytree(tiny_run.folder, tmp_path / "run")


def test_a_finished_run_has_its_files_and_is_left_alone_by_its_command(scenes, folder, tmp_path):
    before = tiny.files_in(folder)
    expected = {"config.json", "log.jsonl", "model.safetensors", "state.pt", "samples/step-00000006.png"}
    assert {path.as_posix() for path in before} >= expected
    boxpaint.train(shutil.copytree(scenes, tmp_path / "moved"), folder, steps=6, **tiny.TRAINING)
    assert tiny.files_in(folder) == before


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"steps": None}, "steps is 6, not null"),
        ({"steps": 7, "seed": 1}, "seed is 0, not 1"),
        ({"seed": 1}, "seed is 0, not 1"),
        ({"size": 48}, "generator.size"),
        ({"preset": "lama"}, "another preset"),
        (tiny.training(batch_size=2), "batch_size is 3, not 2"),
    ],
)
def test_another_configuration_is_refused(scenes, folder, change, named):
    before = tiny.files_in(folder)
    with pytest.raises(BoxpaintError, match=f"another configuration.*{named}"):
        boxpaint.train(scenes, folder, **tiny.TRAINING | {"steps": 6} | change)
    assert tiny.files_in(folder) == before


def test_other_data_is_refused(folder, tmp_path):
    write_demo_scenes(tmp_path / "other", count=24, seed=1)
    with pytest.raises(BoxpaintError, match="other pictures or boxes"):
        boxpaint.train(tmp_path / "other", folder, steps=6, **tiny.TRAINING)


@pytest.mark.parametrize("name", ["notes.txt", "config.json"])
def test_a_folder_of_other_files_is_refused(scenes, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(BoxpaintError, match="Choose another --out"):
        boxpaint.train(scenes, tmp_path, steps=1, **tiny.TRAINING)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def cut_short(path):
    path.write_bytes(path.read_bytes()[:999])


def zero_a_stretch(path):
    """Inside a tensor, so that the file still parses."""
    weights = load_file(path) if path.suffix == ".safetensors" else torch.load(path)["objective"]["generator"]
    content = path.read_bytes()
    at = content.index(weights["start.weight"].numpy().tobytes())
    path.write_bytes(content[:at] + bytes(64) + content[at + 64 :])


@pytest.mark.parametrize("spoil", [Path.unlink, cut_short, zero_a_stretch])
def test_a_model_is_never_replaced_because_its_state_is_lost(scenes, folder, spoil):
    spoil(folder / "state.pt")
    before = tiny.files_in(folder)
    with pytest.raises(BoxpaintError, match=r"cannot resume.*--from"):
        boxpaint.train(scenes, folder, steps=6, **tiny.TRAINING)
    assert tiny.files_in(folder) == before


@pytest.mark.parametrize("spoil", [Path.unlink, cut_short, zero_a_stretch])
def test_a_lost_model_is_made_again_from_the_state(scenes, folder, tiny_run, spoil):
    spoil(folder / "model.safetensors")
    with pytest.raises(BoxpaintError, match=r"model\.safetensors: "):
        boxpaint.load(folder)
    run = boxpaint.train(scenes, folder, steps=6, **tiny.TRAINING)
    assert run.model_path.read_bytes() == tiny_run.model_path.read_bytes()


def test_two_processes_cannot_share_a_run(scenes, folder):
    with locked(folder), pytest.raises(BoxpaintError, match="another process"):
        boxpaint.train(scenes, folder, steps=6, **tiny.TRAINING)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "fats"}, "Nearest names: 'fast'"),
        ({"size": "big"}, "not a size"),
        ({"size": 4096}, "from 32 to 1024"),
        ({"steps": 5, "minutes": 1}, "either minutes or steps"),
        ({"size": 1024, "settings": {"batch_size": 4096}}, r"png: its \d boxes at 1024x1024 fit a batch of"),
        ({"steps": 0}, "steps: .*greater than 0"),
        ({"minutes": float("nan")}, "minutes: .*finite"),
        ({"device": "abacus"}, "device 'abacus' cannot be used"),
        ({"settings": {"generator.widht": 8}}, "Nearest names: 'generator.width'"),
        ({"settings": {"generator.width": 6}}, "generator.width: .*multiple of 4"),
        ({"settings": {"curriculum.schedule": "sin"}}, "Nearest names: 'sine'"),
        ({"settings": {"discriminator.name": "vgg"}}, "projected"),
        (
            {"settings": {"generator.background": "none", "generator.context": True}},
            "context would have no effect",
        ),
        ({"settings": {"objective.pixle_weight": 1}}, "Nearest names: 'objective.pixel_weight'"),
        (
            {"settings": {"objective.pixel_weight": -1}},
            "objective.pixel_weight: .*greater than or equal to 0",
        ),
    ],
)
def test_a_bad_request_is_named_and_makes_no_folder(scenes, tmp_path, options, message):
    with pytest.raises(BoxpaintError, match=message):
        boxpaint.train(scenes, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_model_records_what_was_held_out_and_gives_no_labels_away(tmp_path):
    write_demo_scenes(tmp_path / "data", count=40)
    whole = boxpaint.read_dataset(tmp_path / "data")
    whole = replace(whole, splits={"train": whole.splits["train"]})
    run = boxpaint.train(whole, tmp_path / "run", steps=1, **tiny.TRAINING)
    model = boxpaint.load(run)
    assert model.held_out == run.read_record().held_out == choose_held_out(whole) != []

    splits = with_validation(whole).splits
    assert len(model.examples) == 12
    for example in model.examples:
        boxes = np.array([each.box for each in example.objects])
        nearest = {
            name: np.abs(split.boxes[:, None] - boxes).max(2).min(0).mean() for name, split in splits.items()
        }
        assert 0 < nearest["train"] < nearest["val"]
