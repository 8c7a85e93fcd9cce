import numpy as np
import pytest
import tiny
from PIL import Image

import boxpaint
from boxpaint.models.diffusion.generator import DiffusionSettings
from boxpaint.runtime import devices

needs_bfloat16 = pytest.mark.skipif(not devices.has_bfloat16(tiny.CPU), reason="this CPU has no bfloat16")


def assert_nearly_but_not_quite_equal(one, other):
    assert 0 < np.abs(np.array(one, int) - np.array(other, int)).mean() < 1


@needs_bfloat16
@pytest.mark.parametrize("variant", [{}, {"family": "lostgan-v2"}, {"adaption": "convlstm"}], ids=str)
def test_bfloat16_paints_nearly_the_same_pictures_and_masks(variant):
    generator = tiny.generator(**variant)
    layout = boxpaint.Layout(objects=[boxpaint.Object(label="b", box=(0.1, 0.2, 0.7, 0.9))] * 2)
    models = (boxpaint.Model(generator, list("abc"), {}, precision=each) for each in devices.PRECISIONS)
    (exact,), (mixed,) = (each.paint([layout], masks=True) for each in models)
    assert_nearly_but_not_quite_equal(exact.image, mixed.image)
    np.testing.assert_allclose(mixed.raw_masks, exact.raw_masks, atol=0.02, strict=True)


@needs_bfloat16
def test_bfloat16_denoises_to_nearly_the_same_picture():
    generator = DiffusionSettings(size=(32, 32), **tiny.DIFFUSION).build(3)
    generator.denoiser.unet.conv_out.weight.data.normal_(std=0.05)
    models = (boxpaint.Model(generator, list("abc"), {}, precision=each) for each in devices.PRECISIONS)
    assert_nearly_but_not_quite_equal(*(each.generate([boxpaint.Layout(objects=[])]) for each in models))


@needs_bfloat16
def test_bfloat16_paints_and_edits_with_the_same_looks(cli, tmp_path):
    exact, mixed = (boxpaint.load("chess", "cpu", each) for each in devices.PRECISIONS)
    layout = max(exact.examples, key=lambda each: len(each.objects))
    (photo,), (other,) = (each.generate([layout], size=(320, 216)) for each in (exact, mixed))
    assert_nearly_but_not_quite_equal(photo, other)
    edits = [each.inpaint(photo, layout, [layout.objects[0].box], seed=1) for each in (exact, mixed)]
    assert_nearly_but_not_quite_equal(*edits)
    assert np.abs(np.subtract(*edits, dtype=int)).max() < 16  # another prototype would differ by far more

    (tmp_path / "layout.json").write_text(layout.model_dump_json())
    options = "--size=320x216", "--precision=bfloat16", "--device=cpu", "--out", tmp_path / "out"
    assert cli("generate", "chess", tmp_path / "layout.json", *options)[0] == 0
    (record,) = boxpaint.read_dataset(tmp_path / "out").splits["train"]
    assert np.array_equal(Image.open(record.path), other)


def test_a_device_without_bfloat16_keeps_float32_and_says_so(monkeypatch, capsys):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    assert boxpaint.load("cells", "cpu", "bfloat16").precision == "float32"
    assert "no bfloat16" in capsys.readouterr().err


def test_an_unknown_precision_is_refused(cli, tmp_path):
    code, _, message = cli("generate", "cells", "--precision=bf16", "--out", tmp_path / "out")
    assert (code, "bfloat16" in message, (tmp_path / "out").exists()) == (2, True, False)
