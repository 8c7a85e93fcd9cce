import runpy
import sys
from pathlib import Path

import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[1] / "examples"


def distinct_tiles(sheet, row, top, width, height):
    corners = ((4 + (width + 4) * place, top + (height + 4) * row) for place in range(6))
    return len({sheet.crop((x, y, x + width, y + height)).tobytes() for x, y in corners})


@pytest.fixture
def run_example(monkeypatch, tmp_path):
    def run(name, *sources):
        monkeypatch.setattr(sys, "argv", [name, *map(str, sources), str(tmp_path / "sheet.png")])
        runpy.run_path(str(EXAMPLES / name))
        return Image.open(tmp_path / "sheet.png")

    return run


def test_reconfigure_shows_six_steps_of_each_change(run_example):
    sheet = run_example("reconfigure.py", "cells")
    assert [distinct_tiles(sheet, row, 4, 640, 480) for row in range(4)] == [6] * 4


def test_objblur_sheet_shows_both_kinds_of_blur_fading(run_example, cli, tmp_path):
    cli("generate", "cells", "--size=128", "--out", tmp_path / "smears")
    sheet = run_example("objblur_sheet.py", tmp_path / "smears")
    assert [distinct_tiles(sheet, row, 20, 192, 192) for row in range(2)] == [6, 6]


def test_the_readmes_picture_shows_six_different_ones(run_example):
    sheet = run_example("real_and_painted.py")
    tiles = {sheet.crop((x, y, x + 600, y + 400)).tobytes() for x in (20, 664, 1308) for y in (30, 490)}
    assert len(tiles) == 6
