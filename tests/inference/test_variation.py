import numpy as np
import pytest
import tiny
import torch
from PIL import Image

import boxpaint
from boxpaint import BoxpaintError, Latents, Layout, Model, Object
from boxpaint.inference.latents import inputs_for
from boxpaint.inference.variation import SOURCES

LAYOUT = Layout(
    objects=[Object(label="sun", box=(0.1, 0.1, 0.6, 0.7)), Object(label="sky", box=(0, 0, 1, 1), seed=2)]
)


def draws(layout):
    return inputs_for([layout], slice(1), 10, Latents())


@pytest.mark.parametrize("source", SOURCES)
def test_one_source_varies_and_the_others_stay(source):
    first, second = map(draws, boxpaint.variations(LAYOUT, 2, [source]))
    assert [name for name in SOURCES if not torch.equal(getattr(first, name), getattr(second, name))] == [
        source
    ]
    assert torch.equal(first.objects[1], second.objects[1])  # it carries a seed


def test_truncation_scales_the_latents_alone():
    (layout,) = boxpaint.variations(LAYOUT, 1)
    plain, tame = draws(layout), draws(layout.model_copy(update={"truncation": 0.5}))
    torch.testing.assert_close(list(tame)[:3], [plain.image / 2, plain.objects / 2, plain.noise])


def test_values_beyond_two_are_drawn_once_more():
    crowd = Layout(objects=[LAYOUT.objects[0]] * 2000)
    beyond = (draws(boxpaint.variations(crowd, 1)[0]).objects.abs() > 2).float().mean()
    assert beyond == pytest.approx(0.0455**2, rel=0.2)


def test_interpolation_joins_its_ends_with_latents_of_typical_length():
    model = Model(tiny.generator(), ["sun", "sky", "sea"], {})
    start = LAYOUT.model_copy(update={"seed": 1, "noise_seed": 0})
    end = Layout(
        objects=[Object(label="sun", box=(0.5, 0.1, 1, 0.7)), LAYOUT.objects[1]], seed=2, noise_seed=0
    )
    layouts, latents = boxpaint.interpolate(start, end, 5)
    walk = np.array(model.generate(layouts, latents=latents), int)
    np.testing.assert_allclose(walk[[0, -1]], np.array(model.generate([start, end]), int), atol=1)
    assert layouts[2].objects[0].box == pytest.approx((0.3, 0.1, 0.8, 0.7))
    assert latents.image[2].norm().item() == pytest.approx(
        latents.image[[0, -1]].norm(dim=1).mean().item(), rel=0.02
    )
    with pytest.raises(BoxpaintError, match="same classes"):
        boxpaint.interpolate(start, Layout(objects=[]), 5)


@pytest.mark.parametrize(
    ("options", "distinct"),
    [
        (["--vary", "noise"], 3),
        (["--vary", "noise", "--noise", 0], 1),
        (["--vary", "image,objects", "--truncation", 0], 1),
        (["--vary", "objects", "--interpolate", "--taint", 0.5], 3),
    ],
)
def test_the_command_fixes_each_source(cli, tiny_run, tmp_path, options, distinct):
    (tmp_path / "layout.json").write_text(LAYOUT.model_dump_json())
    assert (
        cli(
            "generate",
            tiny_run.folder,
            tmp_path / "layout.json",
            "--out",
            tmp_path / "out",
            "--samples",
            3,
            *options,
        )[0]
        == 0
    )
    assert len({Image.open(path).tobytes() for path in tmp_path.glob("out/images/*")}) == distinct
