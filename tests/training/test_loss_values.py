"""Every term of the GAN objective, on networks so plain that its value can be worked out by hand."""

import math

import pytest
import torch
from torch import nn

from boxpaint.data.batches import Batch
from boxpaint.models.base import Capabilities, FamilySettings, Generator, Output
from boxpaint.models.discriminators.base import Discriminator, Logits
from boxpaint.nn.boxes import cover
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.training.clock import Clock
from boxpaint.training.gan.losses import reconstruction
from boxpaint.training.gan.objective import Gan, GanSettings

REAL, FAKE = 0.25, 0.75  # of every pixel
BATCH = Batch(torch.full((2, 3, 8, 8), REAL), LayoutBatch.pad([[(0, 0, 0.5, 1)]] * 2, [[0], [2]]))
WEIGHTS = {"image": 2, "object": 3, "class": 5, "feature": 7, "moment": 0.5, "pixel": 11, "perceptual": 13}
WEIGHTS |= {"backdrop": 17, "variety": 19}


class WithMasks(FamilySettings):
    capabilities = property(lambda self: Capabilities(masks=True))


class Grey(Generator):
    def __init__(self):
        super().__init__(WithMasks(family="grey", size=(8, 8)), 3)
        self.level = nn.Parameter(torch.tensor(FAKE))

    def forward(self, layouts, inputs):
        return Output(self.level.expand(2, 3, 8, 8), shares=cover(layouts.boxes, 8, 8)[:, None].float())


class ByBrightness(Discriminator):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.tensor(2.0))

    def encode(self, images):
        return [torch.cat([images, 1 - images], 1)]

    def forward(self, features, layouts):
        logits = self.scale * features[0][:, 0].mean((1, 2))  # 0.5 for real, 1.5 for generated
        return Logits([logits], [-logits], torch.tensor([1.0, 2, 5]).log().expand(len(logits), 3))


class OnceAndThrice(nn.Module):
    def forward(self, images):
        return [images, 3 * images]


@pytest.fixture
def gan(monkeypatch):
    monkeypatch.setattr(reconstruction, "FrozenFeatures", lambda *_: OnceAndThrice())
    settings = GanSettings(
        generator_rate=1e-9,
        discriminator_rate=1e-9,
        betas=(0, 0.9),
        rate_drops=(),
        pixel_steps=100,
        colour_jitter=0,
        **{f"{name}_weight": weight for name, weight in WEIGHTS.items()},
    )
    made = Gan(Grey(), ByBrightness(), settings)
    made.terms["backdrop"].root.zero_()  # every latent now names the colour 0
    return made


CROSS_ENTROPY = -(math.log(1 / 8) + math.log(5 / 8)) / 2
UNWEIGHTED = {
    "discriminator/image": (1 - 0.5) + (1 + 1.5),
    "discriminator/object": (1 + 0.5) + 0,  # the generated objects are past the hinge
    "discriminator/class": CROSS_ENTROPY,
    "generator/image": -1.5,
    "generator/object": 1.5,
    "generator/class": CROSS_ENTROPY,
    "generator/feature": 1 - 2 * 0.25 * 0.75 / (0.25**2 + 0.75**2),
    "generator/moment": 6 * 0.5 / (0.05 * 3),  # six means are off by 0.5, and the real ones add up to 3
    "generator/pixel": 0.5 * (1 - 25 / 100),  # at step 25
    "generator/perceptual": (0.5 + 1.5) / 2,
    "generator/backdrop": 0.75 * 0.5,  # half of each band is outside the box
    "generator/variety": 0.1 * 0.5,  # no change, in an object that has half the picture
}


@pytest.mark.parametrize("micro_batches", [1, 2])
def test_each_term_is_logged_with_its_value_and_they_add_up(gan, micro_batches):
    expected = {name: value * WEIGHTS[name.partition("/")[2]] for name, value in UNWEIGHTED.items()}
    for network in "generator", "discriminator":
        expected[f"{network}_loss"] = sum(value for name, value in expected.items() if f"{network}/" in name)
    log = gan.step([BATCH._replace() for _ in range(micro_batches)], Clock(25), torch.Generator())
    assert {name: value.item() for name, value in log.items()} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("step", "share"), [(0, 1), (100, 0), (500, 0)])
def test_the_pixel_loss_fades(gan, step, share):
    assert gan.step([BATCH], Clock(step), torch.Generator())["generator/pixel"] == 11 * 0.5 * share


def test_the_terms_reach_the_gradients(gan):
    gan.step([BATCH], Clock(25), torch.Generator())
    level, scale = (  # with a first beta of 0, Adam's first moment is the gradient
        optimiser.adam.state[optimiser.parameters[0]]["exp_avg"].item()
        for optimiser in (gan.generator_optimiser, gan.discriminator_optimiser)
    )
    assert scale == pytest.approx(2 * (FAKE - REAL) + 3 * REAL)
    # The features' cosine is (0.75 - 0.5 x) / sqrt(0.625 (x^2 + (1 - x)^2)), whose slope at 0.75 is -1.28.
    slopes = {
        "image": -2,
        "object": 2,
        "feature": 1.28,
        "moment": 40,
        "pixel": 0.75,
        "perceptual": 2,
        "backdrop": 0.5,
    }
    assert level == pytest.approx(sum(WEIGHTS[name] * slope for name, slope in slopes.items()), rel=1e-4)
