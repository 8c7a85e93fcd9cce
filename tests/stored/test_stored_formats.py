"""Files as each released format version wrote them. They are never made again: they must keep opening.

A frozen network in a stored state has random weights in place of the pretrained ones.
`resumed.safetensors` is the model that the release itself made by resuming the run.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import boxpaint
from boxpaint.inference import file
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
    assert (code, "Resuming" in messages) == (0, True)
    stopped, last = boxpaint.Run(folder / "run").log()[-1], boxpaint.Run(copy).log()[-1]
    assert last["step"] == 2 * stopped["step"]

    before, resumed, expected = (
        torch.cat([each.flatten() for each in boxpaint.load(path, "cpu").generator.parameters()])
        for path in (folder / "run", copy, folder / "resumed.safetensors")
    )
    # Adam enlarges rounding where a gradient is all but zero, and CPUs round differently.
    assert (resumed - expected).abs().mean() < 0.02 * (before - expected).abs().mean()


def test_a_run_that_was_fine_tuning_the_earlier_cells_resumes(cli, tmp_path):
    folder = Path(__file__).with_name("version-1-fast")
    record = shutil.copytree(folder / "run", tmp_path / "run") / "config.json"
    digest = "201593f56f6528668e0c63ca11c544c008f86e4d43d2a8cbf4e6851eef11a040"
    record.write_text(record.read_text().replace('"from_model": null', f'"from_model": "{digest}"'))
    command = "train", folder / "data", "--out", record.parent, *(folder / "options.txt").read_text().split()
    assert cli(*command)[0] == 2
    code, _, messages = cli(*command, "--from", "cells")
    assert (code, "Resuming preset fast" in messages) == (0, True)
