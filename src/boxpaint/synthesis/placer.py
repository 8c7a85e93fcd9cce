"""Choosing the objects that a real picture gets, and a place for each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from boxpaint.data.split import Split
from boxpaint.data.transforms import Boxes, Transform, areas, intersections
from boxpaint.inference.model import Model
from boxpaint.synthesis.cut_outs import CutOut, continues_surroundings, separate
from boxpaint.synthesis.donors import Donor
from boxpaint.synthesis.placement import Placement, in_frame
from boxpaint.synthesis.pose import Pose
from boxpaint.synthesis.surroundings import Ring, Surroundings, UsualSurroundings, contrast

_TRIES = 6  # donors for each object wanted
_PLACES, _PLACES_TO_MATCH = 48, 1000  # tried for each donor, and for an embedded one
_SEAM, _SEAM_BY_CONTRAST = 4, 0.08  # the most that an embedded object's ring may differ, in levels
_VOTERS = 5  # donors that decide whether their class is embedded
_CLEARANCE = 6  # pixels between an embedded object and any other box


class Addition(NamedTuple):
    donor: Donor
    pose: Pose
    boxes: Boxes  # the donor's, in fractions of the new picture


class Placer:
    def __init__(
        self, model: Model, split: Split, donors: dict[int, list[Donor]], mirror: bool, turn: bool
    ) -> None:
        self._model, self._split, self._donors = model, split, donors
        self._placement, self._mirror, self._turn = Placement(split), mirror, turn
        self._embedded = {
            label: np.mean([continues_surroundings(each, self._separate(each)) for each in own[:_VOTERS]])
            > 0.5
            for label, own in donors.items()
        }
        self._usual = {
            label: UsualSurroundings(np.stack([each.ring for each in own])) for label, own in donors.items()
        }
        self._areas = {
            label: np.median([areas(each.boxes[0]) for each in own]) for label, own in donors.items()
        }

    def pose(self, random: np.random.Generator) -> Pose:
        return Pose.draw(random, self._mirror, self._turn)

    def place(
        self, index: int, picture: Image.Image, wanted: list[int], random: np.random.Generator
    ) -> list[Addition]:
        """Those of the objects wanted that have a place in a training picture, from back to front."""
        rows, surroundings = slice(*self._split.offsets[index : index + 2]), Surroundings(picture)
        real = boxes = self._split.boxes[rows]
        labels, size = self._split.labels[rows], np.array(picture.size * 2)
        additions = []
        for label in sorted(wanted, key=lambda each: -self._areas[each]):  # large ones find room less easily
            for at in random.integers(len(self._donors[label]), size=_TRIES):
                donor, pose = self._donors[label][at], self.pose(random)
                places = self._places(donor, pose, size, random)
                if self._embedded[label]:
                    places = (
                        _seamless(surroundings, pose.ring(donor.ring), places * size, boxes * size) / size
                    )
                    places = random.permutation(places[in_frame(places)])
                else:
                    places = places[self._placement.fits(label, places, boxes, labels)]
                    places = places[self._usual[label].include(surroundings.rings(places * size))]
                    places = places if self._turn else _not_behind(places, real)
                if len(places):
                    additions.append(
                        Addition(donor, pose, pose.boxes(donor.boxes, donor.boxes[0], places[0]))
                    )
                    boxes, labels = np.vstack([boxes, additions[-1].boxes]), np.hstack([labels, donor.labels])
                    break
        return sorted(additions, key=lambda each: each.boxes[0, 3])

    def _places(self, donor: Donor, pose: Pose, size: NDArray[np.intp], random: np.random.Generator) -> Boxes:
        label = int(donor.labels[0])
        start, end = Transform(mirror=pose.mirrored).boxes(donor.boxes[:1]).reshape(2, 2)
        # An object keeps its shape, and its size beside the picture's longer side.
        sides = np.abs((end - start) * donor.size @ pose.matrix) * max(size) / max(donor.size)
        reach = sides * self._placement.varied(label, random) / size[:2] / 2
        box = np.hstack([(start + end) / 2 - reach, (start + end) / 2 + reach])
        count = _PLACES_TO_MATCH if self._embedded[label] else _PLACES
        return self._placement.candidates(label, box, count, random, nearby=not self._turn)

    def cut_out(self, donor: Donor) -> CutOut:
        return CutOut.of(donor, self._separate(donor), bool(self._embedded[donor.labels[0]]))

    def _separate(self, donor: Donor) -> Tensor:
        labels = [self._model.classes.index(self._split.classes[label]) for label in donor.labels]
        return separate(self._model.generator, donor, labels)


def _seamless(surroundings: Surroundings, ring: Ring, places: Boxes, boxes: Boxes) -> Boxes:
    """Near some of the places, those where the picture continues a ring and no box is close. In pixels."""
    found, errors = surroundings.best_matches(ring, places)
    is_clear = ~intersections(found + _CLEARANCE * np.array([-1, -1, 1, 1]), boxes).any(1)
    return np.asarray(found[is_clear & (errors <= _SEAM + _SEAM_BY_CONTRAST * contrast(ring))])


def _not_behind(places: Boxes, real: Boxes) -> Boxes:
    """An object that stands behind a real one, higher in the picture, would be laid over it."""
    return np.asarray(places[~((intersections(places, real) > 0) & (places[:, 3:] < real[:, 3])).any(1)])
