"""Features, extracted in streaming batches and kept on the disk beside their pictures."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeVar
from zipfile import BadZipFile

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.evaluation.extractors import Network
from boxpaint.evaluation.pictures import BoxTable, Crop, Pictures, crops, exact_crop
from boxpaint.runtime.cache import writing_cache
from boxpaint.runtime.files import written_aside
from boxpaint.runtime.terminal import progress

_EXTRACTION_VERSION = 3  # raise it when the same pictures, crop and weights would give other features
_CROP_SIDE = 224
# Input pixels in a batch: what stays in a CPU's cache, or fills a small GPU.
_BATCH_PIXELS = {"cpu": 2**18, "accelerator": 2**23}

Item = TypeVar("Item")


def features_of(
    network: Network, pictures: Pictures, objects: BoxTable | None = None, crop: Crop = exact_crop
) -> Tensor:
    """[N, D] for the pictures, or for the crops of `objects`. Real ones are thereby cached by content."""
    key = hashlib.sha256(f"{pictures.key} {network.digest} {network.side} {_EXTRACTION_VERSION}".encode())
    if objects is not None:
        key.update(crop.__name__.encode() + objects.owners.tobytes() + objects.boxes.tobytes())
    file = pictures.file.with_name(f"{key.hexdigest()[:32]}.features")
    # A zip file has a checksum, so features that are damaged are extracted again, like those not yet there.
    with suppress(OSError, ValueError, EOFError, KeyError, BadZipFile), file.open("rb") as stored:
        return torch.from_numpy(np.load(stored)["features"])
    if objects is None:
        features = extract(f"{network.name}: {pictures.title} pictures", network, len(pictures), pictures)
    else:
        cut = crops(pictures, objects, crop_side(network), crop)
        features = extract(f"{network.name}: {pictures.title} crops", network, len(objects.owners), cut)
    with writing_cache("pixels"), written_aside(file, sync=False) as aside, aside.open("wb") as out:
        np.savez(out, features=features.numpy())
    return features


def crop_side(network: Network) -> int:
    return min(_CROP_SIDE, network.side)


def extract(title: str, network: Network, count: int, *streams: Iterable[Image.Image]) -> Tensor:
    """[count, D]. Only a batch of pictures is in memory at a time."""
    pixels = _BATCH_PIXELS.get(network.device.type, _BATCH_PIXELS["accelerator"])
    length = max(pixels // (network.side or 256) ** 2, 4)
    features, done = torch.empty(0, 0), 0
    with progress(title, count) as bar:
        for batches in zip(*(batched(each, length) for each in streams), strict=True):
            part = network(*batches)
            if not done:
                features = torch.empty(count, part.shape[1])
            features[done : done + len(part)] = part
            done += len(part)
            bar.update(done)
    return features


def batched(items: Iterable[Item], length: int) -> Iterator[list[Item]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, length)), [])
