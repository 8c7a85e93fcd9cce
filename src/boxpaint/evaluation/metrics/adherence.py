"""Whether boxes are obeyed: a linear probe, fitted on real crops, names what each box shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from boxpaint.data.dataset import Dataset
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError
from boxpaint.evaluation.extractors import Network, load_network
from boxpaint.evaluation.features import crop_side, extract, features_of
from boxpaint.evaluation.pictures import Objects, Pictures, crops
from boxpaint.layout import Layout
from boxpaint.runtime.devices import DeviceLike, choose_device
from boxpaint.size import SizeLike, parse_size

_CROP_SIDES = {"dinov2": 56, "resnet18": 48}
_BACKGROUND_TRIES = 20  # for each background crop wanted
_MOST_COVERED = 0.15  # of a background crop, by boxes
_WEIGHT_DECAY = 0.01


class ClassScore(NamedTuple):
    boxes: int
    accuracy: float
    mistaken_for: str | None  # the commonest wrong answer


@dataclass(frozen=True)
class Probe:
    """Answers are indices into `classes`, and one past them for background."""

    network: Network
    classes: list[str]
    size: tuple[int, int]
    answers: NDArray[np.intp]  # [K] those that had crops to learn from
    weight: Tensor  # [D, K]
    bias: Tensor  # [K]
    crops_fitted: int

    def predict(self, images: Sequence[Image.Image], layouts: Sequence[Layout]) -> list[list[str | None]]:
        """For each object of each layout, the class that its box shows, or None for background."""
        if len(images) != len(layouts):
            raise BoxpaintError(f"there are {len(images)} pictures for {len(layouts)} layouts.")
        objects = Objects.of(layouts, self.classes)
        squashed = [image.convert("RGB").resize(self.size, Image.Resampling.BILINEAR) for image in images]
        cut = crops(squashed, objects, crop_side(self.network))
        answers = iter(self._answer(extract("Checking boxes", self.network, len(objects.labels), cut)))
        names = [*self.classes, None]
        return [[names[next(answers)] for _ in layout.objects] for layout in layouts]

    def judge(self, pictures: Pictures, per_class: int) -> dict[str, ClassScore]:
        """How often each class that the probe knows is recognised, in at most `per_class` boxes."""
        objects = pictures.objects.take(np.isin(pictures.objects.labels, self.answers)).at_most(per_class)
        answers = self._answer(features_of(self.network, pictures, objects))
        names, scores = [*self.classes, "(background)"], {}
        for label in np.unique(objects.labels):
            given = answers[objects.labels == label]
            wrong = given[given != label]
            mistake = names[np.bincount(wrong).argmax()] if len(wrong) else None
            scores[names[label]] = ClassScore(len(given), 1 - len(wrong) / len(given), mistake)
        return scores

    def _answer(self, features: Tensor) -> NDArray[np.intp]:
        if not len(features):
            return self.answers[:0]
        return self.answers[torch.addmm(self.bias, features, self.weight).argmax(1).numpy()]


def mean_accuracy(scores: dict[str, ClassScore]) -> float:
    """Every class counts alike, or a common one would hide a rare one that is never painted."""
    return float(np.mean([each.accuracy for each in scores.values()]))


def fit_probe(
    dataset: Dataset,
    size: SizeLike,
    device: DeviceLike = None,
    network: Network | None = None,
    crops_in_all: int = 4000,
    is_decoded: bool = False,
) -> Probe:
    """Fit on crops of the training split squashed to `size`. The default network is ResNet-18.

    `is_decoded` says that the pixel cache holds the whole split. If not, only the pictures used are decoded.
    """
    train = dataset.splits.get("train")
    if train is None or not len(train.labels):
        raise BoxpaintError(f"{dataset.path}: has no training pictures with boxes to learn the classes from.")
    network = network or load_network("resnet18", choose_device(device), hint="Then run this again.")
    network = replace(network, side=_CROP_SIDES[network.kind], usual_side=_CROP_SIDES[network.kind])

    per_class = int(np.clip(crops_in_all // (len(dataset.classes) + 1), 4, crops_in_all // 10))
    chosen = Objects.of_split(train).at_most(per_class)
    objects = chosen.joined(_backgrounds(train, chosen, per_class))
    used, owners = np.unique(objects.owners, return_inverse=True)
    if is_decoded:
        pictures = Pictures.of_split("training", train, parse_size(size), used)
    else:
        pictures = Pictures.of_split(
            "training", train.where(np.isin(range(len(train)), used)), parse_size(size)
        )

    answers, targets = np.unique(objects.labels, return_inverse=True)
    features = features_of(network, pictures, objects._replace(owners=owners))
    weight, bias = fit_linear(features, torch.from_numpy(targets))
    return Probe(network, dataset.classes, pictures.size, answers, weight, bias, len(targets))


def _backgrounds(train: Split, chosen: Objects, count: int) -> Objects:
    """Boxes with the sizes of real ones, in places that no box covers. Crowded pictures may have none."""
    random = np.random.default_rng(0)
    tries = count * _BACKGROUND_TRIES
    owners = random.choice(np.union1d(chosen.owners, np.flatnonzero(np.diff(train.offsets) == 0)), tries)
    sizes = random.choice(chosen.boxes[:, 2:] - chosen.boxes[:, :2], tries)
    starts = random.random((tries, 2)) * (1 - sizes)
    boxes = np.hstack([starts, starts + sizes]).clip(0, 1)

    def is_free(owner: int, box: NDArray[np.float64]) -> bool:
        real = train.boxes[train.offsets[owner] : train.offsets[owner + 1]]
        shared = (np.minimum(real[:, 2:], box[2:]) - np.maximum(real[:, :2], box[:2])).clip(0).prod(1)
        return shared.sum() <= _MOST_COVERED * (box[2:] - box[:2]).prod()

    free = np.flatnonzero(list(map(is_free, owners, boxes)))[:count]
    return Objects(owners[free], boxes[free], np.full(len(free), len(train.classes)))


@torch.inference_mode(False)
@torch.enable_grad()
def fit_linear(features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Logistic regression with classes weighted alike: a weight [D, K] and a bias [K]."""
    mean = features.mean(0)
    scale = (features - mean).square().mean().sqrt().clamp(min=1e-12)
    inputs, counts = ((features - mean) / scale).double(), targets.bincount().double()
    weight = inputs.new_zeros(features.shape[1], len(counts), requires_grad=True)
    bias = inputs.new_zeros(len(counts), requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = F.cross_entropy(inputs @ weight + bias, targets, 1 / counts)
        value = value + _WEIGHT_DECAY / 2 * weight.square().sum()
        value.backward()
        return value.detach()

    optimiser.step(loss)
    plain = weight.detach().float() / scale  # for features as they come
    return plain, bias.detach().float() - mean @ plain
