"""Protocols: which layouts, how many samples, which networks. A score means nothing without one."""

from dataclasses import dataclass, replace
from typing import NamedTuple


class ClassifierSettings(NamedTuple):
    """How the classification accuracy score trains its CIFAR ResNet."""

    depth: int
    epochs: int


PAPER_CLASSIFIER = ClassifierSettings(depth=110, epochs=160)


@dataclass(frozen=True)
class Protocol:
    layouts: int | None  # at most; None is the whole split
    samples: int  # of each layout
    networks: dict[str, str]  # role -> kind
    classifier: ClassifierSettings
    metrics: tuple[str, ...]  # those given when none is named
    whole_pixels: bool = False  # whether boxes are truncated to whole pixels for cropping


PAPER_NETWORKS = {
    "inception": "fid-inception",
    "manifold": "resnext101",
    "diversity": "lpips-alexnet",
    "dinov2": "dinov2",
    "detector": "detector",
}
_HUB_NETWORKS = {
    "inception": "tv-inception",
    "manifold": "tv-inception",
    "diversity": "dinov2",
    "dinov2": "dinov2",
    "detector": "detector",
}
_OF_SCENES = "fid", "kid", "is", "precision", "recall", "consistency", "diversity", "mask-entropy"
_OF_OBJECTS = "scene-fid", "crop-precision", "crop-recall", "crop-consistency", "cas", "detection"
_LAMA = Protocol(None, 5, PAPER_NETWORKS, PAPER_CLASSIFIER, _OF_SCENES + _OF_OBJECTS, whole_pixels=True)

PROTOCOLS = {
    "quick": Protocol(
        500,
        1,
        _HUB_NETWORKS,
        ClassifierSettings(8, 20),
        (*_OF_SCENES, "fd-dinov2", "adherence", "memorisation"),
    ),
    "lama": _LAMA,
    "ldm": replace(_LAMA, layouts=2048, samples=1, metrics=("fid", "kid", "is", "scene-fid")),
}
