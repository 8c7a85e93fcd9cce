"""Whether a dataset's objects have a way up, as chess pieces do and blood cells do not."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from boxpaint.data.transforms import Transform
from boxpaint.synthesis.donors import Donor

_SIDE = 16  # of a thumbnail
_FEWEST = 20  # objects to judge by
# A turned object's correlation with the most similar real one: at least, and as a share of an upright one's.
_LEAST_ALIKE, _AS_ALIKE = 0.6, 0.8
_FEWEST_OF_A_CLASS, _AS_ALIKE_IN_A_CLASS = 5, 0.6


def can_turn(donors: Mapping[int, Sequence[Donor]]) -> bool:
    """Only if objects still closely resemble their class when upside down, and when on their side.

    Varied objects, as in everyday photographs, resemble nothing closely, and so stay upright.
    """
    classes = [_likeness(own) for own in donors.values() if len({each.picture for each in own}) > 1]
    if sum(map(len, classes)) < _FEWEST:
        return False
    upright, *turned = np.median(np.concatenate(classes), 0)
    medians = [np.median(each, 0) for each in classes if len(each) >= _FEWEST_OF_A_CLASS]
    return min(turned) > max(_LEAST_ALIKE, _AS_ALIKE * upright) and all(
        min(each[1:]) > _AS_ALIKE_IN_A_CLASS * each[0] for each in medians
    )


def _likeness(donors: Sequence[Donor]) -> NDArray[np.float32]:
    """[N, 3] each one's best correlation with one of another picture: upright, upside down, on its side."""
    pixels = torch.tensor(np.stack(list(map(_thumbnail, donors)))).float()
    pixels -= pixels.mean((1, 2), keepdim=True)
    poses = F.normalize(torch.stack([pixels, pixels.flip(1), pixels.rot90(1, (1, 2))]).flatten(2), dim=2)
    owners = torch.tensor([each.picture for each in donors])
    return (poses @ poses[0].T).masked_fill(owners[:, None] == owners, -1).amax(2).T.numpy()


def _thumbnail(donor: Donor) -> NDArray[np.uint8]:
    """Of a square round the box, so that a tall object differs from a wide one."""
    start, end = donor.crop_boxes[0].reshape(2, 2)
    centre, reach = (start + end) / 2, max(end - start) / 2
    square = np.hstack([np.floor(centre - reach), np.ceil(centre + reach)]).astype(int)
    return np.asarray(Transform((_SIDE, _SIDE)).picture(donor.crop.crop(tuple(square.tolist()))))
