"""The classification accuracy score: a CIFAR ResNet trained on generated crops, tested on real ones."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.evaluation.metrics.base import (
    Metric,
    at_least,
    counts,
)
from boxpaint.evaluation.pictures import Crop, Pictures, crops, exact_crop
from boxpaint.evaluation.protocols import PAPER_CLASSIFIER, ClassifierSettings
from boxpaint.evaluation.result import Score
from boxpaint.evaluation.scoring import Scoring
from boxpaint.runtime.devices import upload
from boxpaint.runtime.seeds import derive_seed
from boxpaint.runtime.terminal import progress

_SIDE, _SHIFT, _BATCH = 32, 4, 128


def _scores(scoring: Scoring) -> list[Score]:
    settings = scoring.protocol.classifier

    def score(train: Pictures, test: Pictures) -> float:
        return accuracy(train, test, settings, scoring.seed, scoring.device, scoring.crop)

    value = score(scoring.generated, scoring.real)
    real = score(*scoring.baseline) if all(len(each.objects.labels) for each in scoring.baseline) else None
    network = {
        "name": f"resnet{settings.depth}",
        "source": f"ResNet-{settings.depth}, {settings.epochs} epochs",
    }
    name = "cas" if settings == PAPER_CLASSIFIER else f"cas-{network['name']}"
    return [Score(name, value, real, "higher", network, counts(scoring, "crops"))]


def accuracy(
    train: Pictures,
    test: Pictures,
    settings: ClassifierSettings,
    seed: int,
    device: torch.device,
    crop: Crop = exact_crop,
) -> float:
    """Top-1 accuracy after the last epoch. The rate falls to a tenth at half and three quarters of them."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, "classifier"))
        network = (
            cifar_resnet(settings.depth, len(train.classes)).to(device).to(memory_format=torch.channels_last)
        )
        optimiser = torch.optim.SGD(network.parameters(), 0.1, 0.9, weight_decay=1e-4, nesterov=True)
        pixels, labels = _examples(train, crop)
        with progress(f"Classifier: {train.title} crops", settings.epochs * len(labels)) as bar:
            for epoch in range(settings.epochs):
                drops = sum(epoch >= share * settings.epochs for share in (0.5, 0.75))
                optimiser.param_groups[0]["lr"] = 0.1 * 0.1**drops
                for rows in torch.randperm(len(labels)).split(_BATCH):
                    logits = network(_inputs(_augmented(pixels[rows]), device))
                    F.cross_entropy(logits, upload(labels[rows], device)).backward()
                    optimiser.step()
                    optimiser.zero_grad()
                    bar.advance(len(rows))
    network.eval()
    pixels, labels = _examples(test, crop)
    with torch.inference_mode():
        answers = torch.cat([network(_inputs(each, device)).argmax(1) for each in pixels.split(_BATCH)])
    return int((answers.cpu() == labels).sum()) / len(labels)


def cifar_resnet(depth: int, class_count: int) -> nn.Module:
    """He et al.'s network of 6n + 2 layers for 32 x 32 pictures."""
    from torchvision.models.resnet import BasicBlock  # type: ignore[import-untyped]

    layers: list[nn.Module] = [nn.Conv2d(3, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU()]
    inputs = 16
    for width in np.repeat([16, 32, 64], (depth - 2) // 6).tolist():
        if width == inputs:
            layers.append(BasicBlock(inputs, width))
        else:
            shortcut = nn.Sequential(nn.Conv2d(inputs, width, 1, 2, bias=False), nn.BatchNorm2d(width))
            layers.append(BasicBlock(inputs, width, 2, shortcut))
        inputs = width
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, class_count))
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out")
    return network


def _examples(pictures: Pictures, crop: Crop) -> tuple[Tensor, Tensor]:
    """Crops [N, 32, 32, 3] as uint8, and their classes [N]."""
    labels = pictures.objects.labels
    pixels = np.empty((len(labels), _SIDE, _SIDE, 3), np.uint8)
    with progress(f"Cropping {pictures.title} pictures", len(labels)) as bar:
        for row, image in enumerate(crops(pictures, pictures.objects, _SIDE, crop)):
            pixels[row] = np.asarray(image)
            bar.advance()
    return torch.from_numpy(pixels), torch.from_numpy(labels)


def _augmented(pixels: Tensor) -> Tensor:
    """Each crop shifted by up to four pixels, and mirrored half of the time."""
    count = len(pixels)
    padded = F.pad(pixels, (0, 0, *[_SHIFT] * 4))
    rows, columns = torch.randint(2 * _SHIFT + 1, (2, count, 1)) + torch.arange(_SIDE)
    columns = torch.where(torch.rand(count, 1) < 0.5, columns, columns.flip(1))
    return padded[torch.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]]


def _inputs(pixels: Tensor, device: torch.device) -> Tensor:
    return upload(pixels, device).permute(0, 3, 1, 2) / 63.75 - 2  # about unit variance


CAS = Metric(_scores, None, at_least(2, "crops"))
