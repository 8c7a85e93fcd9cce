"""Whether pictures are copies of training pictures, by their thumbnails (after Carlini et al., 2023)."""

from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.data.images import open_rgb
from boxpaint.data.transforms import Transform
from boxpaint.drawing import as_tile
from boxpaint.evaluation.features import batched
from boxpaint.evaluation.metrics.base import (
    Metric,
)
from boxpaint.evaluation.pictures import Pictures
from boxpaint.evaluation.result import Gallery, Score
from boxpaint.evaluation.scoring import Scoring
from boxpaint.runtime.terminal import progress
from boxpaint.size import Size

THUMBNAIL = Size(32, 32)
_NEIGHBOURS = 50
_COPY_RATIO = 0.5
_BLOCK, _SHOWN = 512, 6


class Nearest(NamedTuple):
    indices: Tensor  # [N] of the nearest training picture
    # [N] its distance over the mean of the next ones'. A plain distance would call any flat picture a copy.
    ratios: Tensor

    @property
    def copies(self) -> float:
        return float((self.ratios < _COPY_RATIO).double().mean())


def _scores(scoring: Scoring) -> list[Score]:
    split = scoring.dataset.splits["train"]
    train = Pictures.of_split("training", split, THUMBNAIL)
    found = nearest(scoring.generated, train, scoring.device)
    real = None if scoring.split_name == "train" else nearest(scoring.real, train, scoring.device)
    rows = []
    for index in found.ratios.argsort()[:_SHOWN].tolist():
        path = split.paths[found.indices[index]]
        pair = scoring.generated[index], Transform(scoring.size).picture(open_rgb(path, split.levels))
        rows.append((f"{path.name}, at {found.ratios[index]:.2f}", list(map(as_tile, pair))))
    gallery = Gallery("Nearest to a training picture", ["generated", "training"], rows)
    sizes = {"generated": len(scoring.generated), "real": len(scoring.real), "training": len(train)}
    ratio, real_ratio = (each and float(each.ratios.quantile(0.5)) for each in (found, real))
    assert ratio is not None
    return [
        Score("copies", found.copies, real and real.copies, "lower", None, sizes, gallery=gallery),
        Score("nearest-training", ratio, real_ratio, "higher", None, sizes),
    ]


def nearest(pictures: Pictures, train: Pictures, device: torch.device) -> Nearest:
    """Search every training picture, as it is and mirrored, a block at a time."""
    queries = torch.cat([_thumbnails(block, device) for block in batched(pictures, _BLOCK)]).flatten(1)
    distances = queries.new_empty(len(queries), 0)
    indices, done = distances.long(), 0
    with progress(f"Nearest training pictures to {pictures.title} ones", len(train)) as bar:
        for block in batched(train, _BLOCK):
            plain = _thumbnails(block, device)
            new = torch.minimum(*(torch.cdist(queries, each.flatten(1)) for each in (plain, plain.flip(2))))
            numbers = torch.arange(done, done + len(block), device=device).expand_as(new)
            done += len(block)
            distances, kept = torch.cat([distances, new], 1).topk(min(_NEIGHBOURS + 1, done), largest=False)
            indices = torch.cat([indices, numbers], 1).gather(1, kept)
            bar.update(done)
    return Nearest(indices[:, 0].cpu(), (distances[:, 0] / distances[:, 1:].mean(1).clamp(min=1e-6)).cpu())


def _thumbnails(images: list[Image.Image], device: torch.device) -> Tensor:
    """[N, 32, 32, 3], from -1 to 1."""
    pixels = np.stack([np.asarray(Transform(THUMBNAIL).picture(each)) for each in images])
    return torch.from_numpy(pixels).to(device) / 127.5 - 1


def _lacks(scoring: Scoring) -> str | None:
    too_few = len(scoring.dataset.splits.get("train", ())) < 5
    return "a training split of 5 pictures or more" if too_few else None


MEMORISATION = Metric(_scores, None, _lacks)
