"""Preset `lama`'s networks give what the authors' code gave for the same weights, inputs and layer noise."""

import parity
import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

EXPECTED = load_file(parity.EXPECTED)


@pytest.mark.parametrize("side", parity.SIDES)
def test_the_generator_is_the_authors(side):
    generator, inputs = parity.generator_and_inputs(side)
    output = generator(parity.LAYOUTS, inputs)
    for name in "images", "raw_masks", "adapted_masks":
        assert EXPECTED[f"{side}/{name}"].std() > 0.03
        assert_close(parity.thinned(getattr(output, name)), EXPECTED[f"{side}/{name}"], atol=2e-5, rtol=0)


@pytest.mark.parametrize("side", parity.SIDES)
def test_the_discriminator_is_the_authors(side):
    discriminator, images = parity.discriminator_and_images(side)
    logits = discriminator(discriminator.encode(images), parity.LAYOUTS)
    assert_close(logits.images[0], EXPECTED[f"{side}/image_logits"], atol=1e-5, rtol=1e-5)
    assert_close(logits.objects[0], EXPECTED[f"{side}/object_logits"], atol=1e-5, rtol=1e-5)
