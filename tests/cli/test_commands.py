import errno
import io
import json
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import tiny
from filelock import FileLock
from PIL import Image

import boxpaint
from boxpaint.inference import picture_folder
from boxpaint.runtime import terminal

LAYOUT = {
    "objects": [{"label": "sun", "box": [0.25, 0.25, 0.75, 0.5]}, {"label": "sky", "box": [0, 0, 1, 1]}]
}


@pytest.fixture
def layout_file(tmp_path):
    (tmp_path / "layout.json").write_text(json.dumps(LAYOUT))
    return tmp_path / "layout.json"


def pictures_in(folder):
    return [np.asarray(Image.open(path)) for path in sorted(folder.glob("images/*.png"))]


def test_help_does_not_import_torch():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "boxpaint", "--help"], capture_output=True, text=True
    )
    assert "generate" in imports.stdout
    assert "typer" in imports.stderr
    assert "torch" not in imports.stderr


def test_train_gives_the_same_model_as_the_api(cli, scenes, tiny_run, tmp_path):
    code, output, messages = cli("train", scenes, "--out", tmp_path, "--steps", 6, *tiny.training_arguments())
    assert (code, output) == (0, "")
    assert "6 classes" in messages
    assert (tmp_path / "model.safetensors").read_bytes() == tiny_run.model_path.read_bytes()


@pytest.mark.parametrize("label_format", ["coco", "yolo", "voc"])
def test_generate_writes_a_dataset(cli, tiny_run, layout_file, tmp_path, label_format):
    out = tmp_path / "out"
    assert (
        cli(
            "generate",
            tiny_run.folder,
            layout_file,
            "--out",
            out,
            "--samples",
            2,
            "--masks",
            "--format",
            label_format,
        )[0]
        == 0
    )
    records = boxpaint.read_dataset(out).splits["train"]
    assert [record.path.name for record in records] == ["00000_0.png", "00000_1.png"]
    assert all(record.layout == boxpaint.Layout(**LAYOUT) for record in records)
    assert np.load(out / "masks/00000_1.npz")["adapted"].shape == (2, 32, 32)
    assert Image.open(out / "masks/00000_1.raw.png").size == (32, 32)
    assert Image.open(out / "sheet.png").width > 7 * 192


def test_generate_agrees_with_the_api_and_its_layouts_repaint_the_pictures(
    cli, tiny_run, layout_file, tmp_path
):
    cli("generate", tiny_run.folder, layout_file, "--out", tmp_path / "a", "--samples", 3, "--seed", 4)
    cli("generate", tiny_run.model_path, tmp_path / "a/layouts.json", "--out", tmp_path / "b")
    first = pictures_in(tmp_path / "a")
    np.testing.assert_array_equal(first, pictures_in(tmp_path / "b"))
    assert len({picture.tobytes() for picture in first}) == 3
    (direct,) = boxpaint.load(tiny_run).generate([boxpaint.Layout(**LAYOUT)], seed=4)
    np.testing.assert_allclose(np.asarray(direct, int), first[0], atol=1)


def test_generate_names_pictures_after_a_datasets_own(cli, tiny_run, scenes, tmp_path):
    cli("generate", tiny_run.folder, scenes, "--out", tmp_path)
    assert {path.name for path in tmp_path.glob("images/*")} == {
        path.name for path in scenes.glob("images/*")
    }


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            {"objects": [{"label": "Trees", "box": [0, 0, 1, 1]}]},
            [],
            "layout.json: layout 0: unknown class 'Trees'. Nearest names: 'tree'",
        ),
        ({"objects": [{"label": "sun", "box": [10, 10, 30, 30]}]}, [], "divide pixels"),
        (LAYOUT, ["--format", "yollo"], "Nearest names: 'yolo'"),
        ([], [], "no layout"),
        (LAYOUT, ["--interpolate"], "needs --samples"),
        (LAYOUT, ["--vary", "style"], "unknown source of variation"),
        (LAYOUT, ["--noise", "1e30"], "from 0 to 100"),
        (LAYOUT, ["--samples", 10**9], "Lower --samples"),
    ],
)
def test_a_mistake_exits_with_2_and_writes_nothing(
    cli, tiny_run, layout_file, tmp_path, content, options, message
):
    layout_file.write_text(json.dumps(content))
    code, _, messages = cli("generate", tiny_run.folder, layout_file, "--out", tmp_path / "out", *options)
    assert code == 2
    assert message in messages
    assert not (tmp_path / "out").exists()


def test_generate_never_writes_among_the_users_files(cli, tiny_run, layout_file, tmp_path):
    code, _, messages = cli("generate", tiny_run.folder, layout_file, "--out", tmp_path)
    assert (code, list(tmp_path.iterdir())) == (2, [layout_file])
    assert "not an empty folder" in messages


def test_the_demo_runs_twice_and_its_suggestion_works(cli, tmp_path):
    for _ in range(2):
        assert cli("demo", "--out", tmp_path, "--steps", 2)[0] == 0
    assert Image.open(tmp_path / "sheet.png").width > 1000
    assert cli("generate", tmp_path / "run", tmp_path / "layout.json", "--out", tmp_path / "pictures")[0] == 0


def test_generate_runs_again_after_a_full_disk(cli, tiny_run, layout_file, tmp_path, monkeypatch):
    command, out = ["generate", tiny_run.folder, layout_file, "--samples=3", "--out"], tmp_path / "out"
    save = Image.Image.save

    def save_some(image, path, *arguments, **options):
        if "_2" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(image, path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Image.Image, "save", save_some)
        code, _, messages = cli(*command, out)
    assert (code, "00000_2.png: could not be written" in messages) == (2, True)
    (leftover := out / "images/.00000_2.png.77.partial").touch()  # as a killed process leaves it
    assert cli(*command, out, "--samples=2")[0] == 2  # which would leave a picture without a label
    assert cli(*command, out)[0] == cli(*command, tmp_path / "whole")[0] == 0
    assert tiny.files_in(out) == tiny.files_in(tmp_path / "whole")
    assert not leftover.exists()
    assert cli(*command, out)[0] == 2


def test_two_commands_cannot_share_a_folder(cli, tiny_run, tmp_path):
    with FileLock(tmp_path / ".lock"):
        code, _, messages = cli("generate", tiny_run.folder, "--out", tmp_path)
    assert (code, "another process" in messages, list(tmp_path.glob("[!.]*"))) == (2, True, [])


@pytest.mark.parametrize("options", [[], ["--interpolate"]])
def test_many_samples_are_not_all_built_first(cli, tiny_run, layout_file, tmp_path, monkeypatch, options):
    def stop(*_):
        raise boxpaint.BoxpaintError("stopped")

    monkeypatch.setattr(picture_folder, "save_picture", stop)
    tracemalloc.start()
    said = cli(
        "generate", tiny_run.folder, layout_file, "--out", tmp_path / "a", "--samples=500000", *options
    )
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "stopped" in said[2]
    assert peak < 30e6


@pytest.mark.parametrize("command", [["generate"], ["synthesize", "--count=3", "--no-check"]])
def test_output_inside_a_dataset_does_not_join_it(cli, tiny_run, scenes, tmp_path, command):
    data = shutil.copytree(scenes, tmp_path / "data")
    assert cli(*command, tiny_run.folder, data, "--out", data / "val")[0] == 0
    assert {name: len(split) for name, split in boxpaint.read_dataset(data).splits.items()} == {"train": 24}


def test_names_reach_the_terminal_as_text(cli, tmp_path, monkeypatch):
    code, _, messages = cli("generate", "a\x1b[2Jcaf\udce9", "--out", tmp_path)
    assert (code, r"a\x1b[2Jcaf\udce9" in messages) == (2, True)
    monkeypatch.setattr(
        sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252", write_through=True)
    )
    terminal.show("é猫")
    assert written.getvalue().strip() == b"\xe9\\u732b"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("label_format", ["coco", "yolo", "voc"])
def test_file_names_need_not_be_text(cli, tiny_run, scenes, tmp_path, label_format):
    data = tmp_path / "data"
    (data / "images").mkdir(parents=True)
    (data / "labels").mkdir()
    (data / "classes.txt").write_text("sun\n")
    for number, picture in enumerate(sorted(scenes.glob("images/*"))[:12]):
        shutil.copy(picture, data / f"images/caf\udce9\x1b{number}.png")
        (data / f"labels/caf\udce9\x1b{number}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    for command in ["generate"], ["synthesize", "--count=12", "--no-check"]:
        out = tmp_path / command[0]
        assert cli(*command, tiny_run.folder, data, "--out", out, "--format", label_format)[0] == 0
        assert len(boxpaint.read_dataset(out).splits["train"].boxes) >= 12
    assert cli("study", tiny_run.folder, tmp_path / "generate", data, "--out", tmp_path / "study")[0] == 0
