"""Preset patch through `train`: the default, resuming, curricula, fine-tuning and its loss terms."""

import signal

import numpy as np
import pytest
import tiny
import torch

import boxpaint
from boxpaint.data.batches import Batch
from boxpaint.data.demo_scenes import write_demo_scenes
from boxpaint.models.base import Output
from boxpaint.models.patch.foreground import Layer
from boxpaint.models.patch.generator import Matting, PatchSettings
from boxpaint.registry import LOSS_TERMS
from boxpaint.training.clock import Clock
from boxpaint.training.gan.losses.base import Pass
from boxpaint.training.trainer import Trainer

NARROW = {
    "generator": tiny.PATCH,
    "discriminator": {"width": 4, "maps": 2},
    "objective.bfloat16": "never",
    "validation.share": 0,
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    write_demo_scenes(folder := tmp_path_factory.mktemp("full-size"), count=8, full_size=True)
    return folder


def train(data, out, **options):
    settings = NARROW | options.pop("settings", {})
    return boxpaint.train(
        data,
        out,
        **{"preset": "patch", "size": "160x120", "steps": 4, "device": "cpu"} | options,
        settings=settings,
    )


def test_with_no_preset_small_boxes_in_large_pictures_get_patch(data, tmp_path, capsys):
    model = boxpaint.load(train(data, tmp_path, preset=None, size=None, steps=1))
    assert (model.family, model.size) == ("patch", (640, 480))
    assert "Choosing preset patch: the median box is" in capsys.readouterr().err


def test_a_stopped_run_resumes_exactly_under_objblur(data, tmp_path, monkeypatch):
    settings = {"curriculum.name": "objblur", "mirror": True}
    whole, step = train(data, tmp_path / "whole", settings=settings), Trainer.step

    def stopping(self, clock):
        if clock.step == 1:
            signal.raise_signal(signal.SIGINT)
        return step(self, clock)

    monkeypatch.setattr(Trainer, "step", stopping)
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "stopped", settings=settings)
    assert (
        train(data, tmp_path / "stopped", settings=settings).model_path.read_bytes()
        == whole.model_path.read_bytes()
    )


def test_fine_tuning_keeps_the_family_and_starts_from_its_weights(data, tmp_path):
    source = boxpaint.Model(
        PatchSettings(size=(160, 120), **NARROW["generator"]).build(2), ["tree", "moon"], {}
    )
    tuned = boxpaint.load(
        train(data, tmp_path / "run", preset=None, size=None, steps=1, from_model=source), "cpu"
    )
    change = (
        tuned.generator.foreground.classes[tuned.classes.index("tree")]
        - source.generator.foreground.classes[0]
    )
    assert 0 < change.abs().max() < 0.01
    with pytest.raises(boxpaint.BoxpaintError, match="Leave out --preset"):
        boxpaint.train(data, tmp_path / "other", preset="fast", from_model=source)


def test_it_learns_to_paint_each_class_in_its_own_colour(data, tmp_path):
    settings = {"objective.generator_rate": 5e-3, "objective.rate_decay": 0.1}
    model = boxpaint.load(train(data, tmp_path, steps=80, settings=settings), "cpu")
    boxes = {"sun": (0.2, 0.1, 0.28, 0.2), "tree": (0.6, 0.6, 0.68, 0.8)}
    layout = boxpaint.Layout(objects=[boxpaint.Object(label=name, box=box) for name, box in boxes.items()])
    painted, empty = (np.asarray(each, int) for each in model.generate([layout, boxpaint.Layout(objects=[])]))
    assert (
        painted[18, 38, 0] - painted[18, 38, 2] > 50 and empty[18, 38, 0] < empty[18, 38, 2]
    )  # yellow on blue
    assert painted[80, 102].sum() < empty[80, 102].sum() - 50  # dark green on light


@pytest.mark.parametrize(
    ("name", "expected"),
    # Colours are off by 0.5 in the boxed half, alpha is 0.25 and the mask 0.5. One seam in three steps.
    [("matte", 0.25 + 0.15 * 0.75), ("opacity", 0.25 + 0.2 * 0.375), ("edge", 0.5 / 3)],
)
def test_its_loss_terms_by_hand(name, expected):
    boxed, real = torch.zeros(1, 1, 4, 4), torch.zeros(1, 3, 4, 4)
    boxed[..., :2] = 1
    layer = Layer(real + 0.5, boxed * 0 + 0.25, torch.full((1, 1, 2, 2), 0.5), None)
    seen = Pass(
        Batch(real, tiny.layouts([1])),
        None,
        Output(real + boxed / 2, extra=Matting(layer, boxed)),
        None,
        None,
    )
    term = LOSS_TERMS[name](2, None, PatchSettings(size=(32, 32), width=4, background_width=4).build(1))
    assert float(term(seen, None)) == pytest.approx(expected)
    assert term.weight_at(Clock(step=75)) == (1 if name == "opacity" else 2)


@pytest.mark.parametrize(("progress", "scale"), [(0.5, 1), (0.8, 0.5), (0.9, 0.25)])
def test_its_rates_decay_and_its_gradient_is_clipped(progress, scale):
    objective, layouts = tiny.objective("patch"), tiny.layouts([2, 3])
    batch = Batch(torch.rand(2, 3, 32, 32), layouts, tiny.twins(layouts))
    objective.step([batch], Clock(progress=progress), torch.Generator())
    adam = objective.generator_optimiser.adam
    assert adam.param_groups[0]["lr"] == pytest.approx(4e-3 * scale)
    first_moment = torch.cat([each["exp_avg"].flatten() for each in adam.state.values()])
    assert float(first_moment.norm()) == pytest.approx(0.5, rel=1e-3)  # 1 - beta, times a norm of 1
