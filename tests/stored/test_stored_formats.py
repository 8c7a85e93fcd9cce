"""Files as each released format version wrote them. They are never made again: they must keep opening.

The frozen network in a stored state has random weights in place of the pretrained ones.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import boxpaint
from boxpaint.model import file
from boxpaint.training import run

VERSIONS = sorted(Path(__file__).parent.glob("version-*"))


def test_the_current_versions_are_among_them():
    assert f"version-{max(file.FORMAT_VERSION, run.FORMAT_VERSION)}" in [each.name for each in VERSIONS]


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_model_paints_what_it_did(folder):
    model = boxpaint.load(folder / "run", "cpu")
    (image,) = model.generate(model.examples[:1], seed=1)
    np.testing.assert_allclose(
        np.asarray(image, int), np.asarray(Image.open(folder / "picture.png"), int), atol=1
    )


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stopped_run_resumes_with_its_own_command(folder, cli, tmp_path):
    copy = shutil.copytree(folder / "run", tmp_path / "run")
    options = (folder / "options.txt").read_text().split()
    code, _, messages = cli("train", folder / "data", "--out", copy, *options)
    assert (code, "from step 2" in messages) == (0, True)
    assert [entry["step"] for entry in boxpaint.Run(copy).log()] == [2, 4]
