"""The adherence probe, which says what each box of a picture shows.

A linear classifier on a pretrained network's features learns the classes from real crops, and the ways to
fail from empty places and from real crops spoilt on purpose. As a classifier has an answer for anything,
a crop must also lie about as near to a real one of its class as real ones do to each other.
"""

import math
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
from boxpaint.data.transforms import Transform, areas, intersections
from boxpaint.errors import BoxpaintError
from boxpaint.evaluation.extractors import Network, load_network
from boxpaint.evaluation.features import crop_side, extract, features_of
from boxpaint.evaluation.pictures import BoxTable, Crop, Pictures, crops
from boxpaint.evaluation.probe_crops import emptied, in_context, smeared, softened
from boxpaint.layout import Layout
from boxpaint.runtime.devices import DeviceLike, choose_device
from boxpaint.size import MAX_CANVAS_SIDE, SizeLike, parse_size

_CROP_SIDES = {"dinov2": 56, "resnet18": 48}
_BACKGROUND_TRIES = 20  # for each background crop wanted
_MOST_COVERED = 0.15  # of a background crop, by boxes
_WEIGHT_DECAY = 0.01
_FAILURES = "(background)", "(unrecognisable)"
# A smeared small object looks much like a real faint one, so smearing must be this many times as likely.
_SMEARED_ODDS = 4
# A class's radius is this multiple of the distance within which 95% of its real crops have a neighbour.
_RADIUS_MARGIN, _FEWEST_FOR_RADIUS = 1.15, 10


class ClassScore(NamedTuple):
    boxes: int
    accuracy: float
    mistaken_for: str | None  # the commonest wrong answer


@dataclass(frozen=True)
class Probe:
    """Answers are indices into `classes`, followed by `_FAILURES`."""

    network: Network
    classes: list[str]
    size: tuple[int, int]
    answers: NDArray[np.intp]  # [K] those that had crops to learn from
    weight: Tensor  # [D, K]
    bias: Tensor  # [K]
    references: list[Tensor]  # for each class, [N, D] features of its real crops, of unit length
    radii: list[float]  # for each class, how far a crop may be from the nearest of those
    crops_fitted: int

    def predict(self, images: Sequence[Image.Image], layouts: Sequence[Layout]) -> list[list[str | None]]:
        """For each object of each layout, the class that its box shows, or None if it shows none."""
        if len(images) != len(layouts):
            raise BoxpaintError(f"there are {len(images)} pictures for {len(layouts)} layouts.")
        objects = BoxTable.of(layouts, self.classes)
        squashed = [Transform(self.size).picture(image.convert("RGB")) for image in images]
        cut = crops(squashed, objects, crop_side(self.network), in_context)
        answers = iter(self._answer(extract("Checking boxes", self.network, len(objects.labels), cut)))
        names = [*self.classes, *[None] * len(_FAILURES)]
        return [[names[next(answers)] for _ in layout.objects] for layout in layouts]

    def judge(self, pictures: Pictures, per_class: int) -> dict[str, ClassScore]:
        """How often each class that the probe knows is recognised, in at most `per_class` boxes."""
        objects = pictures.objects.take(np.isin(pictures.objects.labels, self.answers)).at_most(per_class)
        answers = self._answer(features_of(self.network, pictures, objects, in_context))
        names, scores = [*self.classes, *_FAILURES], {}
        for label in np.unique(objects.labels):
            given = answers[objects.labels == label]
            wrong = given[given != label]
            mistake = names[np.bincount(wrong).argmax()] if len(wrong) else None
            scores[names[label]] = ClassScore(len(given), 1 - len(wrong) / len(given), mistake)
        return scores

    def _answer(self, features: Tensor) -> NDArray[np.intp]:
        if not len(features):
            return self.answers[:0]
        answers = self.answers[torch.addmm(self.bias, features, self.weight).argmax(1).numpy()]
        for label in np.unique(answers[answers < len(self.classes)]):
            rows = np.flatnonzero(answers == label)
            nearest = torch.cdist(F.normalize(features[rows]), self.references[label]).amin(1)
            answers[rows[nearest.numpy() > self.radii[label]]] = len(self.classes) + 1
        return answers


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
    """Fit on crops of the training split squashed to `size`.

    Args:
        network: default ResNet-18, on `device`.
        crops_in_all: about how many crops to learn from, shared among the classes and the failures.
        is_decoded: the pixel cache holds the whole split. If not, only the pictures used are decoded.
    """
    train = dataset.splits.get("train")
    if train is None or not len(train.labels):
        raise BoxpaintError(f"{dataset.path}: has no training pictures with boxes to learn the classes from.")
    network = network or load_network("resnet18", choose_device(device), hint="Then run this again.")
    network = replace(network, side=_CROP_SIDES[network.kind], usual_side=_CROP_SIDES[network.kind])

    background = len(dataset.classes)  # the first of the failures
    per_class = int(np.clip(crops_in_all // (1.5 * background + 3), 4, crops_in_all // 10))
    real = BoxTable.of_split(train).at_most(per_class)
    order = np.random.default_rng(0).permutation(len(real.labels))

    def some(count: int, answer: int | None = None) -> BoxTable:
        taken = real.take(np.sort(order[:count]))
        return taken if answer is None else taken._replace(labels=np.full_like(taken.labels, answer))

    examples: list[tuple[BoxTable, Crop]] = [
        (real, in_context),
        (some(len(order) // 2), softened),
        (_backgrounds(train, real, per_class), in_context),
        (some(per_class // 2, background), emptied),
        (some(3 * per_class // 2, background + 1), smeared),
    ]
    owners, _, labels = (np.concatenate(each) for each in zip(*(table for table, _ in examples), strict=True))
    used, size = np.unique(owners), parse_size(size, MAX_CANVAS_SIDE)
    if is_decoded:
        pictures = Pictures.of_split("training", train, size, used)
    else:
        pictures = Pictures.of_split("training", train.where(np.isin(range(len(train)), used)), size)
    features = torch.cat(
        [
            features_of(network, pictures, table._replace(owners=used.searchsorted(table.owners)), crop)
            for table, crop in examples
            if len(table.labels)
        ]
    )

    answers, targets = np.unique(labels, return_inverse=True)
    weight, bias = fit_linear(features, torch.from_numpy(targets))
    bias[-1] -= math.log(_SMEARED_ODDS)
    references = [F.normalize(features[torch.from_numpy(labels == label)]) for label in range(background)]
    radii = [_radius(each, owners[labels == label]) for label, each in enumerate(references)]
    return Probe(network, dataset.classes, size, answers, weight, bias, references, radii, len(targets))


def _radius(features: Tensor, owners: NDArray[np.intp]) -> float:
    """Neighbours from a crop's own picture do not count: a new picture will have none so near."""
    if len(set(owners)) < _FEWEST_FOR_RADIUS:
        return math.inf
    distances = torch.cdist(features, features)
    distances[torch.from_numpy(owners[:, None] == owners)] = math.inf
    return _RADIUS_MARGIN * float(distances.amin(1).quantile(0.95))


def _backgrounds(train: Split, chosen: BoxTable, count: int) -> BoxTable:
    """Boxes with the sizes of real ones, in places that no box covers. Crowded pictures may have none."""
    random = np.random.default_rng(0)
    tries = count * _BACKGROUND_TRIES
    owners = random.choice(np.union1d(chosen.owners, np.flatnonzero(np.diff(train.offsets) == 0)), tries)
    sizes = random.choice(chosen.boxes[:, 2:] - chosen.boxes[:, :2], tries)
    starts = random.random((tries, 2)) * (1 - sizes)
    boxes = np.hstack([starts, starts + sizes]).clip(0, 1)

    def is_free(owner: int, box: NDArray[np.float64]) -> bool:
        real = train.boxes[train.offsets[owner] : train.offsets[owner + 1]]
        return bool(intersections(box[None], real).sum() <= _MOST_COVERED * areas(box))

    free = np.flatnonzero(list(map(is_free, owners, boxes)))[:count]
    free = free[np.argsort(owners[free], kind="stable")]
    return BoxTable(owners[free], boxes[free], np.full(len(free), len(train.classes)))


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
