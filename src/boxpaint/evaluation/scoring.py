"""All that one evaluation's metrics share. Each thing is made when first asked for, and only once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import ImageFilter

from boxpaint.data.dataset import Dataset
from boxpaint.data.split import Split
from boxpaint.evaluation.extractors import Network, load_network
from boxpaint.evaluation.pictures import Crop, Pictures, exact_crop, some_of, whole_pixel_crop
from boxpaint.evaluation.protocols import Protocol
from boxpaint.evaluation.sources import FolderSource, Source
from boxpaint.size import Size

Made = TypeVar("Made")

_BLUR_SHARE = 1 / 24  # of the shorter side, as the Gaussian's sigma: colours stay, and shapes go


@dataclass
class Scoring:
    dataset: Dataset
    split_name: str
    listed_name: str  # of the split as it was read: "train", where the scored one was held out of it
    split: Split  # the pictures whose layouts are scored
    positions: list[int]  # theirs in the split as it was read; seeds come from these
    source: Source
    size: Size
    protocol: Protocol
    samples: int
    metrics: list[str]
    seed: int
    device: torch.device
    network_sources: Mapping[str, str]
    sides: Mapping[str, int]
    detections: Path | None
    scratch: Path
    stand_in: Pictures | None = None  # scored in place of the generated pictures
    _made: dict[str, Any] = field(default_factory=dict)

    def once(self, name: str, make: Callable[[], Made]) -> Made:
        if name not in self._made:
            self._made[name] = make()
        return self._made[name]

    def network(self, role: str) -> Network:
        kind = self.protocol.networks[role]
        return self.once(
            kind,
            lambda: load_network(kind, self.device, self.network_sources.get(kind), self.sides.get(kind)),
        )

    @property
    def crop(self) -> Crop:
        return whole_pixel_crop if self.protocol.whole_pixels else exact_crop

    @cached_property
    def real(self) -> Pictures:
        return Pictures.of_split("real", self.split, self.size)

    @cached_property
    def generated(self) -> Pictures:
        return self.stand_in or self._stored.take(range(len(self.split) * self.samples))

    @cached_property
    def blurred(self) -> "Scoring":
        """The same scoring of heavily blurred real pictures, which shows what a bad score is."""
        blur = ImageFilter.GaussianBlur(_BLUR_SHARE * min(self.size))
        pictures = self.real.like(
            "blurred", self.scratch / "blurred.rgb", (p.filter(blur) for p in self.real)
        )
        return replace(self, stand_in=pictures)

    def sample(self, index: int) -> Pictures:
        """One picture of each layout."""
        return self._stored.take(np.arange(len(self.split)) + index * len(self.split))

    @cached_property
    def _stored(self) -> Pictures:
        samples = max(self.samples, 2 if "diversity" in self.metrics else 1)
        if isinstance(self.source, FolderSource):
            images = self.source.read(self.split, samples, self.size)
        else:
            images = self.source.paint(
                list(self.split), self.positions, samples, masks="mask-entropy" in self.metrics
            )
        return self.real.like("generated", self.scratch / "generated.rgb", images, samples)

    @cached_property
    def baseline(self) -> tuple[Pictures, Pictures]:
        """Real pictures to score as if generated, and those to score them against.

        Scores depend on counts, so these are as many training pictures as were generated. Where there are
        too few, one half of the scored pictures stands against the other.
        """
        if train := self.dataset.splits.get("train"):
            others = some_of(train, len(self.split) * self.samples, ~np.isin(train.files, self.split.files))
            if 2 * len(others) >= len(self.split):
                return Pictures.of_split("training", others, self.size), self.real
        order = np.random.default_rng(0).permutation(len(self.real))
        return self.real.take(order[0::2]), self.real.take(order[1::2])
