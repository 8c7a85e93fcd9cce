"""The family `diffusion`: what its network is shown, its noise, and its sampler."""

import sys

import numpy as np
import pytest
import tiny
import torch
from torch.testing import assert_close

import boxpaint
from boxpaint import BoxpaintError, Layout, Model, Object
from boxpaint.data.images import open_rgb
from boxpaint.inference.latents import Latents, inputs_for
from boxpaint.models.base import Inputs
from boxpaint.models.diffusion.conditioning import LayoutEncoder
from boxpaint.models.diffusion.generator import DiffusionSettings
from boxpaint.models.diffusion.noise import starting_noise
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.registry import PRESETS

OBJECTS = [
    Object(label="a", box=(0.1, 0.1, 0.6, 0.7), seed=1),
    Object(label="b", box=(0.4, 0.3, 0.9, 0.9), seed=2),
    Object(label="a", box=(0.4, 0.3, 0.9, 0.9), seed=3),
]
LAYOUT = Layout(objects=OBJECTS, seed=4)


def random_model(**changes):
    """No layer is left at zero, so that each part affects the picture."""
    generator = DiffusionSettings(size=(35, 33), **tiny.DIFFUSION | changes).build(2)
    for each in generator.parameters():
        if not each.any():
            each.data.normal_(std=0.05)
    return Model(generator, ["a", "b"], {}, [LAYOUT])


def test_batch_and_order_change_nothing_after_saving_and_loading(tmp_path):
    model = random_model(attention_levels=1)
    model.save(tmp_path / "model")
    (alone,) = model.generate([LAYOUT])
    empty, crowded, among = boxpaint.load(tmp_path / "model", "cpu").generate(
        [Layout(objects=[]), Layout(objects=OBJECTS * 3), Layout(objects=OBJECTS[::-1], seed=4)]
    )
    assert alone.size == (35, 33) and alone not in (empty, crowded)
    np.testing.assert_allclose(np.asarray(among, int), np.asarray(alone, int), atol=1)


def test_a_box_is_drawn_where_it_lies_however_small_and_a_withheld_one_nowhere():
    encoder, given = LayoutEncoder(1, 8, 4), torch.tensor([True, True, False, False])
    boxes = [[(0.25, 0.5, 0.75, 1), (0.01, 0.01, 0.02, 0.02)], []]
    drawing, _, valid = encoder(LayoutBatch.pad(boxes * 2, [[0, 0], []] * 2), given, (4, 8), (6, 8))
    expected = torch.zeros(6, 8, dtype=torch.bool)
    expected[0, 0] = expected[2:4, 2:6] = True
    assert_close((drawing[0] != drawing[1]).any(0), expected)
    assert_close(drawing[2], drawing[3])
    assert not drawing[1].allclose(drawing[3])
    assert valid.sum(1).tolist() == [3, 1, 1, 1]


def test_the_unet_attends_to_the_objects_tokens():
    model = random_model()
    for each in model.generator.denoiser.encoder.to_template.parameters():
        each.data.zero_()
    relabelled = LAYOUT.model_copy(
        update={"objects": [each.model_copy(update={"label": "b"}) for each in OBJECTS]}
    )
    one, other = model.generate([LAYOUT, relabelled], guidance=10)
    assert one != other


def test_the_starting_noise_is_white():
    layouts = LayoutBatch.pad([[(0, 0, 0.75, 0.5), (0.25, 0.25, 1, 1)]] * 4000, [[0, 0]] * 4000)
    drawn = Inputs(torch.randn(4000, 128), torch.randn(8000, 128), torch.randn(4000, 192))
    noise = starting_noise(layouts, drawn, (8, 8), (3, 8, 8))
    assert_close(noise.flatten(1).T.cov(), torch.eye(192), atol=0.1, rtol=0)


def test_an_objects_seed_sets_the_noise_in_its_box_alone_and_moves_with_it():
    def noise(box, seed):
        layout = Layout(objects=[Object(label="a", box=box, seed=seed)], seed=0)
        inputs = inputs_for([layout], slice(1), 3 * 16 * 16, Latents())
        return starting_noise(LayoutBatch.pad([[box]], [[0]]), inputs, (16, 16), (3, 16, 16))[0]

    left, right = (0, 0, 0.5, 0.5), (0.5, 0, 1, 0.5)
    changed = (noise(left, 1) != noise(left, 2)).any(0)
    assert changed[:8, :8].all() and changed.sum() == 64
    assert_close(noise(left, 1)[:, :8, :8].mean((1, 2)), noise(right, 1)[:, :8, 8:].mean((1, 2)))


@pytest.mark.parametrize(
    ("steps", "guidance", "passes", "level"),
    [(None, None, [2, 2], 0.25), (1, 0, [2], 0.1), (3, 1, [1, 1, 1], 0.2), (4, 3, [2, 2, 2, 1], 0.2)],
)
def test_the_sampler_guides_the_noisy_steps_and_arrives_where_the_last_points(steps, guidance, passes, level):
    model, calls = random_model(), []

    def denoise(noisy, levels, layouts, given):
        calls.append((levels[0].item(), len(noisy)))
        return torch.where(given, 0.2, 0.1).view(-1, 1, 1, 1).expand_as(noisy)

    model.generator.denoiser.forward = denoise
    (picture,) = model.generate([LAYOUT], steps=steps, guidance=guidance)
    assert calls == [(pytest.approx(1 - step / len(passes)), each) for step, each in enumerate(passes)]
    np.testing.assert_allclose(np.asarray(picture) / 127.5 - 1, level, atol=0.005)
    assert model.sampler == (2, 1.5)


@pytest.mark.parametrize(
    "wrong", [{"steps": 0}, {"steps": 2.5}, {"steps": 1001}, {"guidance": -1}, {"guidance": float("nan")}]
)
def test_impossible_steps_and_guidance_are_refused(wrong):
    with pytest.raises(BoxpaintError, match=f"--{next(iter(wrong))} is"):
        random_model().with_sampler(**wrong)


@pytest.mark.parametrize(
    "command", [["generate", "--out", "out"], ["edit", "--port", 0]], ids=lambda each: each[0]
)
def test_a_gan_takes_no_steps(cli, command):
    code, _, errors = cli(*command, "cells", "--steps", 4)
    assert code == 2 and "paints in one pass" in errors


def test_generate_paints_with_the_steps_and_guidance_given(cli, tmp_path):
    (model := random_model()).save(tmp_path / "model")
    assert cli("generate", tmp_path / "model", "--out", tmp_path / "out", "--steps=3", "--guidance=4")[0] == 0
    (file,) = (tmp_path / "out" / "images").iterdir()
    assert open_rgb(file).tobytes() == model.generate([LAYOUT], steps=3, guidance=4)[0].tobytes()
    assert open_rgb(file).tobytes() != model.generate([LAYOUT])[0].tobytes()


def test_without_diffusers_the_message_names_the_extra(cli, scenes, tmp_path, monkeypatch):
    random_model().save(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "diffusers", None)
    for command in ["generate", tmp_path / "model"], ["train", scenes, "--preset=diffusion"]:
        code, _, errors = cli(*command, "--out", tmp_path / "out")
        assert code == 2 and "boxpaint[diffusion]" in errors
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changes", "widths"),
    [
        ({}, [256, 256, 512, 768, 1024]),
        ({"generator.size": (256, 256), "generator.vae": "stabilityai/sd-vae-ft-mse"}, [512, 768, 1024]),
    ],
)
def test_the_large_unet_is_as_wide_as_layoutdiffusions(changes, widths):
    settings = PRESETS["diffusion-large"](None, tiny.SPLIT, tiny.CPU).changed(changes).generator
    with torch.device("meta"):
        unet = settings.build(3).denoiser.unet
    assert unet.config.block_out_channels == widths
    assert [hasattr(each, "attentions") for each in unet.down_blocks] == [each >= 512 for each in widths]


@pytest.mark.parametrize(
    ("device", "pictures", "width"), [("cuda", 10_000, 256), ("cuda", 200, 32), ("cpu", 10_000, 32)]
)
def test_the_large_unet_is_chosen_for_many_pictures_on_a_gpu(device, pictures, width):
    assert PRESETS["diffusion"](None, range(pictures), torch.device(device)).generator.width == width
