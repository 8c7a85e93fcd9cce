"""Fitting a class's sketches to its real objects, and finding the look of a real object.

Trained against a real twin with an unrelated latent, a generator learns to ignore latents. So in training
each object gets its twin's look, which is distributed like the random ones that it gets when painting.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from boxpaint.models.patch.sketches import COMPONENTS, PROTOTYPES, geometry, is_ring
from boxpaint.models.patch.statistics import LEAST_AVERAGED, Whitening, distances, k_means

_OBJECTS_A_PROTOTYPE = 12
# A class is embedded if its rings stand out from the background about as much as its boxes do, and explain
# this share of the variance inside them.
_RING_CONTRAST, _EXPLAINED = 0.7, 0.45
_PLATE_SHOWN = 0.3  # more of the plate in its rings than this, and a class stands in the scene instead


class Thumbnails(NamedTuple):
    """Each [N, SIDE * SIDE * 3], for boxes with their rings."""

    real: Tensor
    scene: Tensor  # the plate there, less its mean colour
    colour: Tensor  # the mean colour of the picture's background


class ClassFit:
    """One class's rows of `Sketches`, from thumbnails of its objects and their boxes [N, 4]."""

    def __init__(self, thumbnails: Thumbnails, boxes: Tensor) -> None:
        real, scene, colour = thumbnails
        # Regression on the plate, cell by cell, tells how much of it shows round this class's objects.
        centred = scene - scene.mean(0)
        self._shown = (((real - colour) * centred).mean(0) / (centred.square().mean(0) + 0.01)).clamp(0, 1)
        is_on_plate = bool(self._shown[is_ring()].mean() > _PLATE_SHOWN)
        self.is_embedded = not is_on_plate and _is_embedded(real - colour - self._shown * scene)

        own = self._own(thumbnails)
        self._space = Whitening.fit(own, 2 * COMPONENTS)  # k-means is quicker there, and ignores grain
        count = int(np.clip(len(own) // _OBJECTS_A_PROTOTYPE, 1, PROTOTYPES))
        self._centres = k_means(self._space(own) * self._space.spreads, count)
        sizes = self._group(own).bincount(minlength=count)
        self._centres = self._centres[sizes >= min(LEAST_AVERAGED, int(sizes.max()))]
        members = F.one_hot(self._group(own), PROTOTYPES).float()
        sizes = members.sum(0)[:, None]
        self._prototypes = members.T @ own / sizes.clamp(min=1) * (sizes >= LEAST_AVERAGED)

        residuals, places = own - members @ self._prototypes, geometry(boxes)
        self._components = Whitening.fit(residuals, COMPONENTS)
        self._has_component = self._components.axes.any(0).numpy()
        self.bounds = torch.stack(places.aminmax(dim=0))
        # An embedded object's weights follow its ring, and not its place.
        self.priors = _priors(places[:, 1:], members, self._components(residuals) * (not self.is_embedded))

    def pictures(self) -> Tensor:
        """A row of `Sketches.pictures`."""
        rows = torch.cat([self._prototypes, (self._components.axes * self._components.spreads).T])
        return (127 * rows).round().clamp(-127, 127)

    def look(self, thumbnail: Thumbnails) -> NDArray[np.float32]:
        """Of one object: [LOOK_WIDTH]."""
        own = self._own(thumbnail)
        group = int(self._group(own))
        weights = self._components(own[0] - self._prototypes[group]).clamp(-4, 4).numpy()
        return np.concatenate([np.arange(PROTOTYPES) == group, weights], dtype=np.float32)

    def jittered(self, look: NDArray[np.float32], random: np.random.Generator) -> NDArray[np.float32]:
        """Some noise fills the gaps between real looks, and weights that the class lacks are all noise."""
        noise = random.standard_normal(COMPONENTS)
        weights = np.where(self._has_component, 0.95 * look[PROTOTYPES:] + 0.31 * noise, noise)
        return np.concatenate([look[:PROTOTYPES], weights], dtype=np.float32)

    def _own(self, thumbnails: Thumbnails) -> Tensor:
        """What belongs to the objects. Only embedded ones own their rings and their background's colour."""
        own = thumbnails.real - self._shown * thumbnails.scene
        return own if self.is_embedded else (own - thumbnails.colour) * ~is_ring()

    def _group(self, own: Tensor) -> Tensor:
        return distances(self._space(own) * self._space.spreads, self._centres).argmin(1)


def _is_embedded(thumbnails: Tensor) -> bool:
    """`thumbnails` are less their background."""
    rings, insides = thumbnails[:, is_ring()], thumbnails[:, ~is_ring()]
    leading, centred = Whitening.fit(rings, 8)(rings), insides - insides.mean(0)
    explained = (leading.T @ centred).square().sum() / len(rings) / (centred.square().sum() + 1e-6)
    by_chance = leading.any(0).sum() / len(rings)
    stands_out = rings.square().mean() > _RING_CONTRAST * insides.square().mean()
    return bool(stands_out and explained - by_chance > _EXPLAINED)


def _priors(places: Tensor, members: Tensor, weights: Tensor) -> Tensor:
    """A row of `Sketches.priors`: discriminant analysis for the prototypes, ridge regression for weights."""
    mean, counts = places.mean(0), members.sum(0)
    centred = places - mean
    centres = members.T @ centred / (counts[:, None] + 1)
    ridge = torch.diag(0.05 * centred.square().sum(0) + 1e-3 * len(places))
    within = centred - members @ centres
    slopes = torch.linalg.solve((within.T @ within + ridge) / len(places), centres.T)
    logits = (counts / len(places)).log().clamp(min=-1e30) - (centres.T * slopes).sum(0) / 2
    slopes = torch.cat([slopes, torch.linalg.solve(centred.T @ centred + ridge, centred.T @ weights)], 1)
    return torch.cat([(F.pad(logits, (0, COMPONENTS)) - mean @ slopes)[None], slopes])
