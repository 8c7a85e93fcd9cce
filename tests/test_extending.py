"""Families, objectives, loss terms, curricula and metrics from outside do all that Boxpaint's own do."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from torch import nn

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.curricula.base import Curriculum
from boxpaint.data.batches import WholePictures
from boxpaint.data.pixels import load_pixels
from boxpaint.evaluation.metrics.base import Metric
from boxpaint.evaluation.report import write_report
from boxpaint.evaluation.result import Score
from boxpaint.inference.exporting import export_onnx
from boxpaint.models.base import FamilySettings, Generator, Output
from boxpaint.nn.boxes import cover
from boxpaint.registry import CURRICULA, FAMILIES, LOSS_TERMS, METRICS, OBJECTIVES, PRESETS
from boxpaint.size import Size
from boxpaint.training.config import Config
from boxpaint.training.gan.losses.base import LossTerm
from boxpaint.training.objective import Objective, ObjectiveSettings
from boxpaint.training.trainer import Trainer


class Labelled(WholePictures):
    def read(self, positions):
        return super().read(positions)._replace(extra="from the family's batches")


class FlatSettings(FamilySettings):
    family: str = "flat"
    tint: float | None = 0.1

    def build(self, class_count):
        return Flat(self, class_count)

    def batches(self, split, *others):
        return Labelled(split, load_pixels(split, self.size), *others)


class Flat(Generator):
    """Fills each box with its class's colour, on the data's mean colour."""

    latent_width = 12

    def __init__(self, settings, class_count):
        super().__init__(settings, class_count)
        self.classes = nn.Parameter(0.1 * torch.randn(class_count, 3))
        self.register_buffer("ground", torch.zeros(3, dtype=torch.uint8))

    def fit(self, batches, fine_tuning):
        self.ground.copy_((batches[0].images.mean((0, 2, 3)) + 1) * 127.5)

    def training_inputs(self, batch, random):
        assert batch.extra == "from the family's batches"
        return super().training_inputs(batch, random)

    def forward(self, layouts, inputs):
        width, height = self.settings.size
        inside = cover(layouts.boxes.view(-1, 1, 4), height, width).unflatten(0, layouts.valid.shape)
        boxes = torch.einsum("bohw,boc->bchw", inside.float(), self.classes[layouts.labels])
        ground = self.ground / 127.5 - 1 + (self.settings.tint or 0) * inputs.image.view(-1, 3, 4).mean(2)
        return Output(boxes + ground[..., None, None])


class RegressionSettings(ObjectiveSettings):
    name: str = "regression"
    rate: float = 0.05

    def build(self, generator):
        return Regression(generator, self)


class Regression(Objective):
    def __init__(self, generator, settings):
        super().__init__(generator, settings)
        self.adam = torch.optim.Adam(generator.parameters(), settings.rate)

    def stateful(self):
        return super().stateful() | {"adam": self.adam}

    def learn(self, micro_batches, clock, random):
        (batch,) = micro_batches
        output = self.generator(batch.layouts, self.generator.training_inputs(batch, random))
        loss = F.mse_loss(output.images, batch.images)
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()
        return {"squared_loss": loss}


class Brightness(LossTerm):
    """Pulls the mean pixel towards the data's."""

    def __init__(self, weight, settings, generator):
        super().__init__(weight, settings, generator)
        self.register_buffer("wanted", torch.zeros(()))

    def fit(self, batches):
        self.wanted.copy_(batches[0].images.mean() + 3)

    def forward(self, seen, drawn):
        return (seen.output.images.mean() - self.wanted).square()


class Grain(Curriculum):
    deviation: float = 0.3

    def ease(self, images, layouts, classes, progress, random):
        noise = torch.randn(images.shape, generator=random)
        return images + self.strength(progress) * self.deviation * noise, layouts


def redness(scoring):
    generated, real = (
        np.stack(list(each))[..., 0].mean(dtype="f4") for each in (scoring.generated, scoring.real)
    )
    return [Score("red", generated, real, "higher")]


def flat_preset(size, split, device):
    return Config(
        steps=1,
        batch_size=4,
        generator=FlatSettings(size=size or Size(32, 32)),
        objective=RegressionSettings(average_half_life=0.05),
        validation={"share": 0},
    )


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(FAMILIES, "flat", FlatSettings)
    monkeypatch.setitem(OBJECTIVES, "regression", RegressionSettings)
    monkeypatch.setitem(LOSS_TERMS, "brightness", Brightness)
    monkeypatch.setitem(CURRICULA, "grain", Grain)
    monkeypatch.setitem(METRICS, "Red", Metric(redness))
    monkeypatch.setitem(PRESETS, "flat", flat_preset)


FLAT = {"generator": {"family": "flat", "tint": None}, "colour_start": False}
NO_DISCRIMINATOR = {"batch_size": 3, "validation.share": 0, "objective.name": "regression"}
RUNS = {
    "a preset": {"preset": "flat", "device": "cpu", "settings": {"curriculum.name": "objblur"}},
    "a curriculum": {"preset": "flat", "settings": {"curriculum": {"name": "grain", "deviation": 2}}},
    "another objective under fast": tiny.TRAINING | {"settings": FLAT | NO_DISCRIMINATOR},
    "a family and a term in the GAN": tiny.training(**FLAT, objective__brightness_weight=2),
    "a term for LAMA": tiny.training(objective__brightness_weight=2),
}


@pytest.mark.parametrize("options", RUNS.values(), ids=RUNS)
def test_a_stopped_run_resumes_exactly_and_fits_nothing_again(scenes, tmp_path, monkeypatch, options):
    unbroken, plain = boxpaint.train(scenes, tmp_path / "unbroken", steps=4, **options), Trainer.step

    def stopping(self, clock):
        if clock.step == 1:
            signal.raise_signal(signal.SIGINT)
        return plain(self, clock)

    monkeypatch.setattr(Trainer, "step", stopping)
    with pytest.raises(KeyboardInterrupt):
        boxpaint.train(scenes, tmp_path / "broken", steps=4, **options)
    for each in Flat, Brightness:
        monkeypatch.setattr(each, "fit", None)
    resumed = boxpaint.train(scenes, tmp_path / "broken", steps=4, **options)
    assert resumed.model_path.read_bytes() == unbroken.model_path.read_bytes()
    assert boxpaint.load(resumed).generator.settings == resumed.read_record().config.generator


def test_a_new_term_is_logged_and_learned_from(scenes, tmp_path):
    def run(weight):
        options = tiny.training(objective__brightness_weight=weight)
        return boxpaint.train(scenes, tmp_path / str(weight), steps=2, **options)

    off, on = run(0), run(1000)
    assert "generator/brightness" not in off.log()[-1]
    assert on.log()[-1]["generator/brightness"] == pytest.approx(1000 * 3**2, rel=0.2)
    assert (boxpaint.load(on).generator.to_rgb.bias > boxpaint.load(off).generator.to_rgb.bias).any()


def test_a_new_family_learns_paints_fine_tunes_and_is_scored(scenes, tmp_path):
    run = boxpaint.train(scenes, tmp_path / "run", preset="flat", steps=40)
    assert run.log()[-1]["squared_loss"] < run.log()[0]["squared_loss"] / 2
    model = boxpaint.load(run, "cpu")
    assert model.generator.ground.dtype == torch.uint8 and model.generator.ground.all()
    one, again, other = (model.generate(model.examples[:1], seed)[0] for seed in (0, 0, 1))
    assert (one.size, one == again, one == other) == ((32, 32), True, False)

    options = {"steps": 1, "from_model": model, "settings": {"objective.rate": 1e-9}}
    tuned = boxpaint.load(boxpaint.train(scenes, tmp_path / "tuned", **options), "cpu")
    torch.testing.assert_close(tuned.generator.classes, model.generator.classes)

    result = boxpaint.evaluate(run, scenes, metrics=["fd-dinov2"], split="train", sides={"dinov2": 28})
    assert [np.isfinite(score) and score > 0 for score in result.scores.values()] == [True]

    with pytest.raises(BoxpaintError, match="has no masks"):
        model.paint(model.examples, masks=True)
    with pytest.raises(BoxpaintError, match="cannot be exported"):
        export_onnx(model, tmp_path / "model.onnx")


def test_a_model_of_an_unregistered_family_is_explained(tmp_path, monkeypatch):
    boxpaint.Model(FlatSettings(size=(32, 32)).build(1), ["a"], {}).save(tmp_path / "model")
    monkeypatch.delitem(FAMILIES, "flat")
    with pytest.raises(BoxpaintError, match=r"model: is of the family 'flat'.*code that registers"):
        boxpaint.load(tmp_path / "model")


def test_a_family_that_reads_like_a_module_is_not_imported(tmp_path):
    boxpaint.Model(FlatSettings(family="this:s", size=(32, 32)).build(1), ["a"], {}).save(tmp_path / "model")
    with pytest.raises(BoxpaintError, match="is of the family 'this:s'"):
        boxpaint.load(tmp_path / "model")
    assert "this" not in sys.modules


def test_a_new_curriculum_is_trained_on_and_its_run_needs_it(scenes, tmp_path, monkeypatch):
    def train(out, **settings):
        return boxpaint.train(scenes, tmp_path / out, preset="flat", settings={"curriculum": settings})

    plain, grainy = train("plain"), train("grainy", name="grain", deviation=3)
    assert grainy.log()[0]["squared_loss"] - plain.log()[0]["squared_loss"] == pytest.approx(9, rel=0.1)
    monkeypatch.delitem(CURRICULA, "grain")
    assert boxpaint.load(grainy).card.curriculum == "grain"
    with pytest.raises(
        BoxpaintError, match=r"config\.json: .*unknown curriculum 'grain'.*code that registers"
    ):
        train("grainy")


def test_a_new_metric_scores_a_function_and_is_reported(scenes, tmp_path):
    def paint(layouts):
        return np.full((len(layouts), 40, 48, 3), (200, 0, 0), np.uint8)

    result = boxpaint.evaluate(paint, scenes, metrics=["Red"], split="train")
    stored = json.loads(json.dumps(result.as_json()))
    assert (stored["scores"], stored["size"], stored["source"]) == ({"red": 200}, "48x40", "a function")
    write_report(result, tmp_path / "report.html")
    assert "generated 200.0" in (tmp_path / "report.html").read_text()


def test_listing_the_tables_needs_no_torch():
    code = "import sys, boxpaint.registry as r; print(*r.PRESETS, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1] == "False"
