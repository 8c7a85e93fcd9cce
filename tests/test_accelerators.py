"""What accelerators need, shown without one. test_gpu.py has what only a real one can show."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from boxpaint import BoxpaintError
from boxpaint.runtime import devices


@pytest.fixture(scope="module")
def report(scenes, tmp_path_factory):
    """Of training, resuming, painting and scoring on the pretend device."""
    folder = tmp_path_factory.mktemp("pretend")
    subprocess.run(
        [sys.executable, Path(__file__).with_name("pretend_device.py"), folder, scenes], check=True
    )
    assert not (folder / "refused").exists()
    return json.loads((folder / "report.json").read_text())


def test_another_device_paints_the_cpus_pictures_and_scores_them(report):
    assert (report["device"], report["tf32"]) == ("pretend:0", 0)
    assert report["difference"] <= 1
    assert any(map(math.isfinite, report["scores"].values()))


def test_a_device_with_a_wrong_gradient_or_no_kernels_is_refused(report):
    assert "would train wrongly" in report["wrong gradient"]
    assert "no kernel image" in report["crash"]
    assert all("--device cpu" in report[each] for each in ("wrong gradient", "crash"))


@pytest.fixture
def default_device(monkeypatch):
    monkeypatch.setattr(devices, "_default_device", devices._default_device.__wrapped__)
    return devices.choose_device


@pytest.mark.parametrize(
    ("capability", "chosen"), [((6, 1), "cpu"), ((7, 0), "cpu"), ((7, 5), "cuda"), ((12, 1), "cuda")]
)
def test_a_card_older_than_pytorchs_kernels_is_not_chosen(
    default_device, monkeypatch, capsys, capability, chosen
):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_100", "sm_75", "sm_90a", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Old Card")
    assert default_device().type == chosen
    assert ("no kernels for the Old Card" in capsys.readouterr().err) == (chosen == "cpu")
    if chosen == "cpu":
        with pytest.raises(BoxpaintError, match=r"no kernels for the Old Card.*pytorch\.org"):
            devices.choose_device("cuda")


@pytest.mark.parametrize("driver", [None, "nvidia-smi"])
def test_a_cpu_build_beside_a_card_is_pointed_out(default_device, monkeypatch, capsys, driver):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(devices.shutil, "which", lambda _: driver)
    assert default_device().type == "cpu"
    assert ("built without CUDA" in capsys.readouterr().err) == bool(driver)
