import os
import socket
import subprocess
import sys

import pytest
import timm
import torch

from boxpaint import BoxpaintError
from boxpaint.pretrained import load_timm


def test_a_folder_serves_in_place_of_the_hub(tmp_path):
    original = timm.create_model("test_resnet").eval()
    timm.models._hub.save_for_hf(original, tmp_path, safe_serialization=True)
    loaded, x = load_timm(str(tmp_path), ""), torch.rand(1, 3, 32, 32)
    assert torch.equal(loaded(x), original(x))
    assert not any(parameter.requires_grad for parameter in loaded.parameters())

    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(BoxpaintError, match=r"could not load it.*Do this\."):
        load_timm(str(tmp_path), "Do this.")
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(BoxpaintError, match=r"has no model\.safetensors"):
        load_timm(str(tmp_path), "")


def test_with_no_network_training_names_the_ways_out(scenes, tmp_path):
    with socket.socket() as deaf:  # bound but not listening, so connections are refused
        deaf.bind(("127.0.0.1", 0))
        cut_off = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        command = [sys.executable, "-m", "boxpaint", "train", scenes, "--out", tmp_path / "run"]
        result = subprocess.run(command, env=os.environ | cut_off, capture_output=True, text=True)
    assert result.returncode == 2
    for hint in "Connect to the internet", "discriminator.network=FOLDER", "--preset lama":
        assert hint in result.stderr
    assert "Traceback" not in result.stderr and "Retrying" not in result.stderr
    assert not (tmp_path / "run").exists()
