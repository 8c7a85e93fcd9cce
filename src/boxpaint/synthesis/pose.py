"""The eight ways to turn and mirror a box's content or a whole picture."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxpaint.data.transforms import Boxes, Transform
from boxpaint.synthesis.surroundings import OUTLINE, Ring

_FRAME = np.array([0.0, 0, 1, 1])


class Pose(NamedTuple):
    turns: int  # quarters, anticlockwise
    mirrored: bool  # left to right, after turning

    @classmethod
    def draw(cls, random: np.random.Generator, mirror: bool, turn: bool) -> "Pose":
        return cls(int(random.integers(4)) * turn, mirror and random.random() < 0.5)

    @property
    def matrix(self) -> NDArray[np.float64]:
        """[2, 2] from a place in the new box to its place in the old, each from -1 to 1."""
        turned = np.linalg.matrix_power(np.array([[0.0, -1], [1, 0]]), self.turns)
        return np.asarray(turned * (-1 if self.mirrored else 1, 1))

    def picture(self, image: Image.Image) -> Image.Image:
        return Transform(mirror=self.mirrored).picture(image.rotate(90 * self.turns, expand=True))

    def boxes(
        self, boxes: Boxes, old: NDArray[np.float64] = _FRAME, new: NDArray[np.float64] = _FRAME
    ) -> Boxes:
        """Where boxes land when the box `old` lands on `new`. They are cut to it."""
        corners = (2 * (boxes.reshape(-1, 2, 2) - old[:2]) / (old[2:] - old[:2]) - 1) @ self.matrix
        shares = (np.sort(corners, 1).clip(-1, 1) + 1) / 2
        return np.asarray(new[:2] + shares * (new[2:] - new[:2])).reshape(-1, 4)

    def ring(self, ring: Ring) -> Ring:
        return np.asarray(ring[np.abs((OUTLINE @ self.matrix.T)[:, None] - OUTLINE).sum(2).argmin(1)])
