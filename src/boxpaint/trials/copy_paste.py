"""The cheap rival of synthetic data: real boxes pasted into real pictures as plain rectangles."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from boxpaint.data.transforms import intersections
from boxpaint.synthesis.placement import in_frame
from boxpaint.synthesis.surroundings import Surroundings
from boxpaint.trials.windows import Example

_PASTED = 10, 20  # the fewest and most tried in a picture
_PLACES = 400  # tried for each


def copy_paste(real: Sequence[Example], count: int, match_rings: bool) -> list[Example]:
    """Classes are drawn evenly, and a pasted box overlaps no other.

    Args:
        match_rings: paste where the pixels round the box best match its own, and not near a real box.
    """
    random = np.random.default_rng(0)
    owners = np.repeat(np.arange(len(real)), [len(each.labels) for each in real])
    all_boxes, all_labels = (np.concatenate([each[at] for each in real]) for at in (1, 2))
    classes = [np.flatnonzero(all_labels == label) for label in np.unique(all_labels)]
    made = []
    for host in random.integers(len(real), size=count):
        pixels, boxes, labels = real[host].pixels.copy(), real[host].boxes, real[host].labels
        size, surroundings = np.tile(pixels.shape[1::-1], 2), Surroundings(Image.fromarray(pixels))
        for _ in range(random.integers(*_PASTED, endpoint=True)):
            row = random.choice(classes[random.integers(len(classes))])
            source = real[owners[row]].pixels
            own = all_boxes[row] * np.tile(source.shape[1::-1], 2)
            centres = random.random((_PLACES, 2)) * size[:2]
            if not match_rings:
                near = random.choice(all_boxes, _PLACES) * size
                centres = near[:, :2] + (near[:, 2:] - near[:, :2]) * random.normal(0.5, 0.5, (_PLACES, 2))
            places = own + np.tile((centres - (own[:2] + own[2:]) / 2).round(), 2)
            if match_rings:
                ring = Surroundings(Image.fromarray(source)).rings(own[None])[0]
                free = places[in_frame(places / size) & ~intersections(places / size, boxes).any(1)]
                places, errors = surroundings.best_matches(ring, free)
                places = places[errors.argsort(kind="stable")]
            places = places[in_frame(places / size) & ~intersections(places / size, boxes).any(1)]
            if len(places):
                x0, y0, x1, y1 = np.hstack([np.floor(own[:2]), np.ceil(own[2:])]).astype(int)
                left, top = np.add((x0, y0), (places[0] - own)[:2].round()).astype(int)
                target = pixels[top : top + y1 - y0, left : left + x1 - x0]
                cut = source[y0:y1, x0:x1][: len(target), : target.shape[1]]
                target[: len(cut), : cut.shape[1]] = cut
                boxes, labels = np.vstack([boxes, places[0] / size]), np.append(labels, all_labels[row])
        made.append(Example(pixels, boxes, labels))
    return made
