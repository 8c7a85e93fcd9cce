"""The paper's networks, from local files of the same architectures with random weights."""

import hashlib
import io
from dataclasses import replace
from urllib.error import URLError

import numpy as np
import pytest
import torch
import torch_fidelity
import torchvision
from PIL import Image
from torchmetrics.functional.image import learned_perceptual_image_patch_similarity

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.evaluation.extractors import KINDS, load_network

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    def refuse(*arguments, **options):
        raise URLError("offline")

    monkeypatch.setattr(torch.hub, "urlopen", refuse)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))


def save(network, kind, folder):
    torch.save(network.state_dict(), file := folder / KINDS[kind].source.rpartition("/")[2])
    return file


def noise(count, side):
    pixels = torch.randint(256, (count, 3, side, side), dtype=torch.uint8)
    return pixels, [Image.fromarray(each.permute(1, 2, 0).numpy()) for each in pixels]


def test_fid_inception_gives_the_features_and_logits_of_torch_fidelity(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch, "load", lambda *arguments, **options: {})
        patch.setattr(torch.nn.Module, "load_state_dict", lambda *arguments: None)
        theirs = torch_fidelity.FeatureExtractorInceptionV3("", ["2048", "logits_unbiased"], "no weights")
    for weight in (each for each in theirs.parameters() if each.ndim == 4):
        torch.nn.init.kaiming_normal_(weight)
    save(theirs, "fid-inception", tmp_path)
    ours, (pixels, images) = load_network("fid-inception", CPU, str(tmp_path)), noise(2, 40)
    features = ours(images)
    assert features.std(0).mean() > 1e-3
    torch.testing.assert_close(
        (features, ours.parts.classify(features)), theirs(pixels), atol=1e-4, rtol=1e-4
    )


def test_resnext_gives_the_pooled_features_of_torchvision(tmp_path):
    theirs = torchvision.models.resnext101_32x8d().eval()
    file = save(theirs, "resnext101", tmp_path)
    ours, (pixels, images) = load_network("resnext101", CPU, str(file), side=32), noise(2, 32)
    file.unlink()  # 350 MB
    with torch.no_grad():
        expected = theirs(
            torchvision.models.ResNeXt101_32X8D_Weights.IMAGENET1K_V1.transforms(
                crop_size=32, resize_size=32
            )(pixels)
        )
        torch.testing.assert_close(theirs.fc(ours(images).clone()), expected, atol=1e-4, rtol=1e-4)
    assert KINDS["resnext101"].source == torchvision.models.ResNeXt101_32X8D_Weights.IMAGENET1K_V1.url


@pytest.fixture
def alexnet():
    with torch.device("meta"):
        network = torchvision.models.alexnet()
    del network.classifier  # most of its size, and unused
    for weight in network.to_empty(device=CPU).parameters():
        torch.nn.init.normal_(weight, std=0.05)
    return network


def test_lpips_agrees_with_torchmetrics(alexnet, tmp_path, monkeypatch):
    save(alexnet, "lpips-alexnet", tmp_path)
    (one, one_images), (other, other_images) = noise(3, 64), noise(3, 64)
    ours = load_network("lpips-alexnet", CPU, str(tmp_path))(one_images, other_images)
    monkeypatch.setattr(torchvision.models, "alexnet", lambda weights: alexnet)
    theirs = learned_perceptual_image_patch_similarity(one / 255, other / 255, normalize=True)
    assert ours.mean().item() == pytest.approx(theirs.item(), abs=1e-5)
    assert theirs > 0.01
    assert KINDS["lpips-alexnet"].source == torchvision.models.AlexNet_Weights.IMAGENET1K_V1.url
    assert KINDS["fid-inception"].source == torch_fidelity.feature_extractor_inceptionv3.URL_INCEPTION_V3


def test_only_the_published_weights_give_the_bare_name(alexnet, dataset, copies, tmp_path, monkeypatch):
    for path in list(copies.iterdir()):
        Image.open(path).rotate(90).save(path.with_stem(f"{path.stem}_1"))
    digest = hashlib.sha256(save(alexnet, "lpips-alexnet", tmp_path).read_bytes()).hexdigest()[:8]
    options = {
        "protocol": "lama",
        "metrics": ["diversity"],
        "size": 32,
        "networks": {"lpips-alexnet": tmp_path},
    }
    ((name, value),) = boxpaint.evaluate(copies, dataset, **options).scores.items()
    assert name == f"diversity-lpips-alexnet-{digest}"
    assert value > 0
    monkeypatch.setitem(KINDS, "lpips-alexnet", replace(KINDS["lpips-alexnet"], digest=digest))
    assert boxpaint.evaluate(copies, dataset, **options).scores == {"diversity": value}


def test_a_download_is_checked_and_kept(alexnet, tmp_path, monkeypatch):
    content = save(alexnet, "lpips-alexnet", tmp_path).read_bytes()

    class Response(io.BytesIO):
        def info(self):
            return type("Headers", (), {"get_all": lambda self, name: None})()

    with monkeypatch.context() as patch:
        patch.setattr(torch.hub, "urlopen", lambda request, **options: Response(content))
        with pytest.raises(BoxpaintError, match="invalid hash"):
            load_network("lpips-alexnet", CPU)
        address = f"https://example.invalid/alexnet-{hashlib.sha256(content).hexdigest()[:8]}.pth"
        monkeypatch.setitem(KINDS, "lpips-alexnet", replace(KINDS["lpips-alexnet"], source=address))
        downloaded = load_network("lpips-alexnet", CPU)
    assert load_network("lpips-alexnet", CPU).digest == downloaded.digest


def test_nothing_stands_in_for_a_reference_network(tiny_run, dataset):
    with pytest.raises(BoxpaintError, match=r"(?s)could not be downloaded.*--network fid-inception=FOLDER"):
        boxpaint.evaluate(tiny_run, dataset, protocol="ldm")


@pytest.mark.parametrize("kind", ["fid-inception", "resnext101", "lpips-alexnet"])
def test_a_weights_file_cannot_run_code(kind, tmp_path):
    class Trap:
        def __reduce__(self):
            return np.save, (str(tmp_path / "ran.npy"), 1)

    torch.save({"weight": Trap()}, tmp_path / "weights.pth")
    with pytest.raises(BoxpaintError, match="could not load it"):
        load_network(kind, CPU, str(tmp_path / "weights.pth"))
    assert not (tmp_path / "ran.npy").exists()
