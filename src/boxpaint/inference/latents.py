"""From seeds to latents. The picture's style, each object and the layer noise have a stream each."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from boxpaint.errors import BoxpaintError
from boxpaint.layout import Layout
from boxpaint.models.base import LATENT_WIDTH, Inputs
from boxpaint.runtime.seeds import derive_seed

_REDRAWN_BEYOND = 2
_MOST_NOISE = 100
_FEW = 16  # layouts, for which starting threads takes longer than it saves


@dataclass(frozen=True)
class Latents:
    """Latents given as values. Whatever is left out comes from the seeds.

    Attributes:
        image: [B, 128], a row for each layout.
        objects: an [O, 128] for each layout.
        noise: the scale of the layer noise; 0 turns it off.
        taint: from 0 to 1, how much of an even mask is mixed into the raw masks before adaption.
    """

    image: Tensor | ArrayLike | None = None
    objects: Sequence[Tensor | ArrayLike] | None = None
    noise: float = 1.0
    taint: float = 0.0

    def checked(self, layouts: Sequence[Layout]) -> Self:
        """The same values as float32 tensors on the CPU, once they are known to fit `layouts`."""
        image, objects = self.image, self.objects
        if image is not None:
            image = _matrix(image, len(layouts), "Latents.image")
        if objects is not None:
            if len(objects) != len(layouts):
                raise BoxpaintError(f"Latents.objects has {len(objects)} entries for {len(layouts)} layouts.")
            objects = [
                _matrix(z, len(layout.objects), f"Latents.objects[{index}]")
                for index, (z, layout) in enumerate(zip(objects, layouts, strict=True))
            ]
        if not 0 <= self.noise <= _MOST_NOISE:
            raise BoxpaintError(f"the noise scale is {self.noise}; it must be from 0 to {_MOST_NOISE}.")
        if not 0 <= self.taint <= 1:
            raise BoxpaintError(f"the taint is {self.taint}; it must be from 0 to 1.")
        return replace(self, image=image, objects=objects)


def with_seeds(layout: Layout, seed: int, position: int) -> Layout:
    """`layout` with the seeds that it lacks filled in, so that it alone says which picture is painted."""
    own = derive_seed(seed, "layout", position) if layout.seed is None else layout.seed
    objects = [
        each.model_copy(update={"seed": derive_seed(own, "object", index)}) if each.seed is None else each
        for index, each in enumerate(layout.objects)
    ]
    return layout.model_copy(update={"objects": objects, "seed": own})


def inputs_for(layouts: Sequence[Layout], part: slice, noise_length: int, latents: Latents) -> Inputs:
    """Inputs for `layouts[part]`, which carry all their seeds. `latents` is checked against all of them."""
    chosen = layouts[part]
    if latents.image is None:
        image = torch.cat([_latents([layout.seed], "image", layout) for layout in chosen])
    else:
        image = torch.as_tensor(latents.image)[part]
    if latents.objects is None:
        objects = torch.cat(
            [_latents([each.seed for each in layout.objects], "object", layout) for layout in chosen]
        )
    else:
        objects = torch.cat([torch.as_tensor(z) for z in latents.objects[part]])
    return Inputs(image, objects, noise_for(chosen, noise_length) * latents.noise, latents.taint)


def noise_for(layouts: Sequence[Layout], length: int) -> Tensor:
    """The layer noise [B, length] of layouts that carry their seeds."""
    seeds = (layout.seed if layout.noise_seed is None else layout.noise_seed for layout in layouts)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # on one core, this would hold a GPU up
        draw = pool.map if len(layouts) > _FEW else map
        return torch.from_numpy(np.stack(list(draw(lambda seed: _normal(seed, "noise", length), seeds))))


def _latents(seeds: Sequence[int | None], purpose: str, layout: Layout) -> Tensor:
    """[len(seeds), LATENT_WIDTH]. As in the authors' release, a value beyond 2 is drawn once more."""
    pairs = np.array([_normal(seed, purpose, 2 * LATENT_WIDTH) for seed in seeds], np.float32).reshape(
        -1, 2, LATENT_WIDTH
    )
    z = torch.from_numpy(np.where(np.abs(pairs[:, 0]) > _REDRAWN_BEYOND, pairs[:, 1], pairs[:, 0]))
    return z if layout.truncation is None else z * layout.truncation


def _normal(seed: int | None, purpose: str, count: int) -> NDArray[np.float32]:
    assert seed is not None, "with_seeds comes first"
    # NumPy rather than torch, whose streams differ between devices.
    return np.random.default_rng(derive_seed(seed, purpose)).standard_normal(count, np.float32)


def _matrix(values: Tensor | ArrayLike, rows: int, name: str) -> Tensor:
    matrix = torch.as_tensor(values, dtype=torch.float32, device="cpu").detach()
    if matrix.shape != (rows, LATENT_WIDTH):
        raise BoxpaintError(f"{name} has shape {list(matrix.shape)}; it must be [{rows}, {LATENT_WIDTH}].")
    if not matrix.isfinite().all():
        raise BoxpaintError(f"{name} holds a value that is not finite.")
    return matrix
