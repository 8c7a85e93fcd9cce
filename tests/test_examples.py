import runpy
import sys
from pathlib import Path

import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[1] / "examples"


def distinct_tiles(sheet, row, top):
    return len(
        {
            sheet.crop((4 + 196 * place, top + 196 * row, 196 * (place + 1), top + 196 * row + 192)).tobytes()
            for place in range(6)
        }
    )


@pytest.fixture
def run_example(monkeypatch, tmp_path):
    def run(name, source):
        monkeypatch.setattr(sys, "argv", [name, str(source), str(tmp_path / "sheet.png")])
        runpy.run_path(str(EXAMPLES / name))
        return Image.open(tmp_path / "sheet.png")

    return run


def test_reconfigure_shows_six_steps_of_each_change(run_example):
    sheet = run_example("reconfigure.py", "cells")
    assert [distinct_tiles(sheet, row, top=4) for row in range(4)] == [6] * 4


def test_objblur_sheet_shows_both_kinds_of_blur_fading(run_example, cli, tmp_path):
    cli("generate", "cells", "--out", tmp_path / "smears")
    sheet = run_example("objblur_sheet.py", tmp_path / "smears")
    assert [distinct_tiles(sheet, row, top=20) for row in range(2)] == [6, 6]
