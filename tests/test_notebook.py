"""What a notebook displays, and boxes drawn over a picture."""

import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
from PIL import Image

import boxpaint
from boxpaint import Layout, Object
from boxpaint.drawing import distinct_colour
from boxpaint.runtime import terminal

LAYOUT = Layout(objects=[Object(label="b", box=(0, 0, 0.5, 0.5))], erase=[(0.6, 0.6, 0.9, 0.9)])
CROWD = Layout(objects=[Object(label="b", box=(at / 20, 0, at / 20 + 0.04, 0.1)) for at in range(20)])


def test_a_layout_displays_its_boxes_and_a_crowd_gets_a_legend():
    shown, crowd = (Image.open(io.BytesIO(each._repr_png_())) for each in (LAYOUT, CROWD))
    assert shown.getpixel((0, 100)) == distinct_colour(0)
    assert shown.getpixel((240, 240)) != shown.getpixel((240, 100))  # erased, and empty
    assert crowd.height > shown.height


def test_boxes_lie_on_the_upright_picture_with_lines_to_match_its_size(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (1920, 200), "white").save(tmp_path / "turned.png", exif=exif)
    with Image.open(tmp_path / "turned.png") as photo:
        drawn = boxpaint.overlay_boxes(photo, LAYOUT, ["a", "b"])
        assert np.min(photo) == 255
    assert drawn == boxpaint.overlay_boxes(tmp_path / "turned.png", LAYOUT, ["a", "b"])
    assert drawn.size == (200, 1920)
    assert [drawn.getpixel((x, 500)) == distinct_colour(1) for x in range(4)] == [True, True, True, False]


def test_models_runs_and_scores_display_and_names_stay_text(scenes, tiny_run):
    shown = boxpaint.Model(tiny.generator(), ["<script>", "$5", "$6"], {})._repr_html_()
    assert "&lt;script&gt;, <span>$</span>5" in shown
    assert "train 24 pictures" in boxpaint.read_dataset(scenes)._repr_html_()
    assert "step 6" in tiny_run._repr_html_() and "<img" in tiny_run._repr_html_()
    shown = boxpaint.evaluate(tiny_run, scenes, metrics=["mask-entropy"], split="train")._repr_html_()
    assert ">mask-entropy</td>" in shown and "<img" in shown


def test_progress_is_one_output_that_is_updated_and_then_cleared(monkeypatch):
    outputs = []

    def display(output, raw, display_id):
        outputs.append([output["text/html"]])
        return SimpleNamespace(update=lambda output, raw: outputs[-1].append(output["text/html"]))

    seconds = iter([0, 0.1, 1, 1.1, 2])
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    monkeypatch.setattr(terminal.console, "is_jupyter", True)
    with pytest.raises(KeyboardInterrupt), terminal.progress("<Work>", 4) as bar:
        for _ in range(4):
            bar.advance()
        raise KeyboardInterrupt
    ((first, second, last),) = outputs
    assert first.startswith('&lt;Work&gt; <progress value="0.500"></progress> 50% 0:00:01 left')
    assert ("100%" in second, last) == (True, "")
