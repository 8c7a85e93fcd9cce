import json
import os
import sys

import pytest
import typer
from formats.exports import SCENE, export, picture
from PIL import Image
from typer.testing import CliRunner

from boxpaint import BoxpaintError
from boxpaint.cli.check import check
from boxpaint.drawing import distinct_colour


def run(*arguments):
    app = typer.Typer()
    app.command()(check)
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def folder(tmp_path):
    export("Pascal VOC", tmp_path / "set", SCENE | {"4": [("[b]ant", (0, 0, 4, 40)), ("cat", (5, 5, 5, 9))]})
    return tmp_path / "set"


def test_the_report_counts_and_draws_and_leaves_the_dataset_alone(folder):
    before = {file: file.stat().st_mtime_ns for file in folder.rglob("*")}
    report = json.loads(run(folder, "--json", "--size", "64").stdout)
    assert report["splits"]["train"] == {
        **{"pictures": 4, "boxes": 4, "classes": 3, "most_boxes": 2, "tiny_boxes": 1},
        "boxes_by_class": {"[b]ant": 1, "cat": 1, "dog": 2},
    }
    dropped = {"reason": "boxes without area, dropped", "count": 1, "example": str(folder / "images/4.jpg")}
    assert dropped in report["notes"]
    colours = {colour for _, colour in Image.open(report["sheet"]).getcolors(2**20)}
    assert {distinct_colour(index) for index in range(3)} <= colours
    assert {file: file.stat().st_mtime_ns for file in folder.rglob("*")} == before


def test_the_text_shows_the_same(folder):
    lines = [line.split() for line in run(folder).stdout.splitlines()]
    assert ["[b]ant", "1"] in lines
    assert ["boxes", "under", "4", "pixels", "at", "64x64", "1"] in lines


def test_a_truncated_picture_fails_the_check_after_the_report(folder):
    file = folder / "images/2.jpg"
    file.write_bytes(file.read_bytes()[:-20])
    result = run(folder, "--json")
    assert json.loads(result.stdout)["damaged"] == [str(file)]
    assert isinstance(result.exception, BoxpaintError)


def test_the_sheet_never_replaces_a_file(folder, tmp_path):
    assert run(folder, "--sheet", tmp_path / "a.png").exit_code == 0
    assert "does not exist yet" in str(run(folder, "--sheet", tmp_path / "a.png").exception)


def test_the_report_points_out_rare_classes_near_names_and_copies(tmp_path):
    many = [("cat", (0, 0, x + 1, 9)) for x in range(40)]
    export("COCO", tmp_path / "train", {"1": [*many, ("Cat", (0, 0, 9, 9))]})
    export("COCO", tmp_path / "val", {"2": SCENE["1"][:1]})  # every exported picture is the same teal
    text = run(tmp_path).stdout
    assert "too few training boxes to learn, kept: 1 ('Cat' with 1" in text
    assert f"leave out: 1 ({tmp_path / 'val/images/2.jpg'})" in text
    assert '--rename "cat=Cat" merges' in text
    assert json.loads(run(tmp_path, "--json", "--rename", "cat=Cat").stdout)["classes"] == ["Cat"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such file names")
def test_any_file_name_reaches_the_terminal_as_text(tmp_path):
    export("Pascal VOC", tmp_path, {"1": SCENE["1"]})
    picture(tmp_path / "images" / os.fsdecode(b"K\xe4se\x1b.jpg"))
    assert r"K\udce4se\x1b.jpg" in run(tmp_path).stdout
