import os
import socket
import subprocess
import sys

import pytest
import timm
import torch
from PIL import Image
from torchvision.transforms.functional import normalize, to_tensor

from boxpaint import BoxpaintError
from boxpaint.evaluation.extractors import load_network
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


def test_a_network_that_judges_gives_timms_own_features(tmp_path):
    original = timm.create_model("test_byobnet").eval()  # made of the same blocks as Inception
    for name, values in original.state_dict().items():
        if ".bn." in name and values.is_floating_point():
            values.uniform_(0.5, 1.5)
    timm.models._hub.save_for_hf(original, tmp_path, safe_serialization=True)
    network = load_network("tv-inception", torch.device("cpu"), str(tmp_path), side=75)
    picture = Image.effect_mandelbrot((75, 75), (-2, -1, 1, 1), 50).convert("RGB")
    x = normalize(to_tensor(picture), original.pretrained_cfg["mean"], original.pretrained_cfg["std"])
    expected = original.forward_head(original.forward_features(x[None]), pre_logits=True)
    torch.testing.assert_close(network([picture]), expected, atol=1e-4, rtol=1e-4)
    assert not any(isinstance(each, torch.nn.BatchNorm2d) for each in network.parts.module.stem.modules())
