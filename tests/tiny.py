"""Small networks and layouts that tests share."""

import json

import numpy as np
import torch

from boxpaint.data.batches import Batches
from boxpaint.data.split import Split
from boxpaint.models.lama.generator import LamaGenerator, LamaSettings
from boxpaint.models.patch.batches import Twins
from boxpaint.models.patch.plates import PLATES, TINT_WIDTH
from boxpaint.models.patch.sketches import LOOK_WIDTH
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.registry import PRESETS
from boxpaint.size import Size
from boxpaint.training.config import flatten
from boxpaint.training.trainer import build_objective

CPU = torch.device("cpu")
SPLIT = Split(
    ["a.png"], np.array([[32, 32]]), np.arange(2), np.array([[0.0, 0, 1, 1]]), np.arange(1), list("abc")
)
GENERATOR = {
    "width": 4,
    "multipliers": (4, 2, 2, 1),
    "embedding_width": 8,
    "mask_width": 8,
    "mask_blocks": 1,
    "adaption_width": 8,
    "adaption_side": 16,
}
TRANSFORMER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SIDES = {"tv-inception": 75, "dinov2": 28}  # of the inputs of the fixture `feature_networks`
PATCH = {"width": 8, "background_width": 8, "patch_side": 32}
DIFFUSION = {"width": 8, "token_width": 8, "sampling_steps": 2}
# Keywords of boxpaint.train for steps that take milliseconds and need no pretrained network.
TRAINING = {
    "size": 32,
    "device": "cpu",
    "settings": {
        "generator": GENERATOR,
        "discriminator": {"name": "resnet", "width": 2, "gate_start": 0.5},
        "curriculum": {"name": "objblur", "share": 0.9},
        "batch_size": 3,
        "validation.share": 0,
    },
}


def generator(classes=3, **changes):
    """Every gate is open and the batch statistics are real, so that each part affects the picture."""
    torch.manual_seed(0)
    settings = {**GENERATOR, "size": (32, 32), "background": "under", "gate_start": 0.5, "noise_start": 0.1}
    made = LamaGenerator(LamaSettings(**settings | changes), classes)
    if made.settings.adaption == "lama":
        made.adaption.gate.data.fill_(0.1)
    batch = layouts([2, 3], classes)
    with torch.no_grad():
        for _ in range(10):
            made(batch, made.random_inputs(batch, torch.default_generator))
    return made


def objective(preset, changes=None, fitted_to=None):
    """A preset's objective with narrow networks, for three classes at 32x32."""
    narrow = {
        "generator": PATCH if preset == "patch" else GENERATOR,
        "discriminator.width": 4,
        "objective.perceptual_network": "timm/resnet18.a1_in1k",
    }
    if preset.startswith("diffusion"):
        narrow = {"generator": DIFFUSION}
    config = PRESETS[preset](Size(32, 32), SPLIT, CPU).changed(flatten(narrow) | (changes or {}))
    return build_objective(
        config, SPLIT.classes, CPU, batches=None if fitted_to is None else Repeated(fitted_to)
    )


def twins(layouts):
    """The `extra` of a batch of patches, which other families ignore."""
    count, places = layouts.valid.shape
    whole, hole = torch.tensor([[0.0, 0, 1, 1], [0.1, 0.1, 0.4, 0.4]])[:, None].expand(2, count, 4)
    style = torch.eye(PLATES + TINT_WIDTH)[[0] * count]
    looks = torch.randn(count, places, LOOK_WIDTH, generator=torch.Generator().manual_seed(0))
    parts = whole, torch.ones(count), torch.arange(count) % 2.0, hole, style, looks
    return Twins(*(each.to(layouts.boxes.device) for each in parts))


class Repeated(Batches):
    def __init__(self, batch):
        super().__init__(SPLIT, len(batch.images), 0, CPU)
        self.read = lambda positions: batch


def layouts(counts, classes=3, seed=0):
    random = np.random.default_rng(seed)
    corners = [np.sort(random.random((count, 2, 2)), axis=1).reshape(count, 4) for count in counts]
    return LayoutBatch.pad(corners, [random.integers(classes, size=count) for count in counts])


def training(**settings):
    """TRAINING with more settings, whose dots are written as two underscores."""
    changes = {name.replace("__", "."): value for name, value in settings.items()}
    return TRAINING | {"settings": TRAINING["settings"] | changes}


def training_arguments():
    """TRAINING as a command line."""
    changes = flatten(TRAINING["settings"]).items()
    return ["--size=32", "--device=cpu", *(f"--set={name}={json.dumps(value)}" for name, value in changes)]


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
