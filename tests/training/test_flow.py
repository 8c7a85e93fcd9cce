"""Training the family `diffusion`."""

import signal

import numpy as np
import pytest
import tiny
import torch
from PIL import Image, ImageDraw
from torch.testing import assert_close

import boxpaint
from boxpaint import BoxpaintError, Layout, Object
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS
from boxpaint.models.diffusion.vae import shared_vae
from boxpaint.training.diffusion.muon import Muon
from boxpaint.training.trainer import Trainer


def options(**changes):
    settings = {"generator": tiny.DIFFUSION, "batch_size": 3, "validation.share": 0}
    changes = {name.replace("__", "."): value for name, value in changes.items()}
    return {"preset": "diffusion", "size": 32, "device": "cpu", "settings": settings | changes}


@pytest.fixture(autouse=True)
def small_health_check(monkeypatch):
    monkeypatch.setattr("boxpaint.training.collapse._PICTURES", 2)


def test_it_learns_to_paint_each_class_in_its_box(tmp_path):
    writer, records = WRITERS["coco"], []
    (tmp_path / writer.image_folder).mkdir()
    for index, (x, y) in enumerate(np.random.default_rng(0).integers(0, 20, (32, 2)).tolist()):
        label, picture = ("red", "blue")[index % 2], Image.new("RGB", (32, 32))
        ImageDraw.Draw(picture).rectangle((x, y, x + 11, y + 11), label)
        picture.save(path := tmp_path / writer.image_folder / f"{index}.png")
        square = Object(label=label, box=(x / 32, y / 32, (x + 12) / 32, (y + 12) / 32))
        records.append(Record(path, Layout(objects=[square]), (32, 32)))
    writer.write(tmp_path, records, ["red", "blue"], {})
    quick = options(
        objective__rate=0.01, objective__warm_up_steps=5, objective__bfloat16="never", batch_size=4
    )
    model = boxpaint.load(boxpaint.train(tmp_path, tmp_path / "run", steps=60, **quick), "cpu")
    for label, colour in ("red", (255, 0, 0)), ("blue", (0, 0, 255)):
        layout = Layout(objects=[Object(label=label, box=(0.5, 0.125, 0.875, 0.5))])
        pixels = np.asarray(model.generate([layout])[0])
        np.testing.assert_allclose(pixels[6:14, 18:26].mean((0, 1)), colour, atol=80)
        assert pixels[20:].mean() < 20


def test_a_stopped_run_resumes_exactly_and_is_fine_tuned(scenes, tmp_path, monkeypatch):
    given = options(curriculum={"name": "objblur"}) | {"steps": 4, "accumulate": 2}
    unbroken, plain = boxpaint.train(scenes, tmp_path / "unbroken", **given), Trainer.step

    def stopping(self, clock):
        if clock.step == 1:
            signal.raise_signal(signal.SIGINT)
        return plain(self, clock)

    monkeypatch.setattr(Trainer, "step", stopping)
    with pytest.raises(KeyboardInterrupt):
        boxpaint.train(scenes, tmp_path / "broken", **given)
    weights = boxpaint.load(unbroken, "cpu").weights()
    resumed = boxpaint.train(scenes, tmp_path / "broken", **given)
    assert_close(boxpaint.load(resumed, "cpu").weights(), weights, rtol=0, atol=0)

    settings = {"batch_size": 2, "mirror": False}
    tuned = boxpaint.train(
        scenes, tmp_path / "tuned", from_model=resumed, steps=1, settings=settings, device="cpu"
    )
    assert_close(boxpaint.load(tuned, "cpu").weights(), weights, rtol=0, atol=1e-3)


@pytest.fixture
def vae_folder(tmp_path, monkeypatch):
    """Saves a tiny random VAE where the name `tiny/vae` finds it."""
    from diffusers import AutoencoderKL

    def save(levels):
        blocks = {
            f"{way.lower()}_block_types": [f"{way}{part}Block2D"] * levels
            for way, part in [("Down", "Encoder"), ("Up", "Decoder")]
        }
        AutoencoderKL(block_out_channels=[4] * levels, norm_num_groups=1, **blocks).save_pretrained(
            "tiny/vae"
        )

    monkeypatch.chdir(tmp_path)
    yield save
    shared_vae.cache_clear()


def test_a_latent_model_trains_and_paints_and_its_file_holds_no_vae(scenes, vae_folder):
    vae_folder(levels=4)
    run = boxpaint.train(scenes, "run", steps=2, **options(generator__vae="tiny/vae") | {"size": "50x33"})
    model = boxpaint.load(run, "cpu")
    assert model.generator.encode(torch.zeros(1, 3, 33, 50)).shape == (1, 4, 6, 8)
    assert model.generate(model.examples[:1])[0].size == (50, 33)
    assert {name.partition(".")[0] for name in model.weights()} == {"denoiser", "mean", "scale"}


def test_a_vae_of_another_shape_is_refused(scenes, vae_folder):
    vae_folder(levels=2)
    with pytest.raises(BoxpaintError, match="4 channels at 1/2 of the size"):
        boxpaint.train(scenes, "run", steps=1, **options(generator__vae="tiny/vae"))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (options(generator__vae="/home/me/vae"), "a name on the Hugging Face hub"),
        (options() | {"size": 2048}, "from 32 to 1024"),
        (tiny.TRAINING | {"settings": {"objective.name": "flow"}}, "Use --preset diffusion"),
    ],
)
def test_settings_that_cannot_work_are_refused(scenes, tmp_path, given, cause):
    with pytest.raises(BoxpaintError, match=cause):
        boxpaint.train(scenes, tmp_path / "run", steps=1, **given)


@pytest.mark.parametrize("shape", [(8, 4, 3, 3), (24, 6)])
def test_muon_steps_as_torchs_does_on_the_flattened_weight(shape):
    ours = torch.nn.Parameter(torch.zeros(shape))
    theirs = torch.nn.Parameter(torch.zeros(shape).flatten(1))
    muon = Muon([ours])
    reference = torch.optim.Muon([theirs], lr=1, weight_decay=0, adjust_lr_fn="match_rms_adamw")
    for gradient in torch.randn(3, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.flatten(1).clone()
        muon.descend(1)
        reference.step()
    assert ours.grad is None
    assert (ours.flatten(1) - theirs).norm() < 0.05 * theirs.norm()
