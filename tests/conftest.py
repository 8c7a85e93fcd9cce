import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
import tiny
import torch
from hypothesis import settings

import boxpaint
from boxpaint.cli import main
from boxpaint.data.demo_scenes import write_demo_scenes

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
if "PYTEST_XDIST_WORKER" in os.environ:  # threads that spin while they wait would stall the other workers
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep decoded pixels out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOXPAINT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """Public datasets that are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real datasets are not in ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """The folder of a dataset of 24 drawn scenes."""
    folder = tmp_path_factory.mktemp("scenes")
    write_demo_scenes(folder, count=24)
    return folder


@pytest.fixture(scope="session")
def tiny_run(scenes, tmp_path_factory):
    """A finished run of a few steps on `scenes`. Tests must not change it."""
    return boxpaint.train(scenes, tmp_path_factory.mktemp("tiny") / "run", steps=6, **tiny.TRAINING)


@pytest.fixture(scope="session")
def feature_networks(tmp_path_factory):
    """Folders of stand-ins for Inception and DINOv2 that run in a millisecond."""
    import timm
    import transformers

    folders = {kind: tmp_path_factory.mktemp(kind) for kind in tiny.SIDES}
    torch.manual_seed(0)
    timm.models._hub.save_for_hf(
        timm.create_model("test_resnet"), folders["tv-inception"], safe_serialization=True
    )
    config = transformers.Dinov2Config(**tiny.TRANSFORMER, image_size=56)
    transformers.Dinov2Model(config).save_pretrained(folders["dinov2"])
    return folders


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process. Returns its exit code, standard output and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["boxpaint", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("Chromium is not on PATH. On Debian: apt-get install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
