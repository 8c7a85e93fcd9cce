"""Telling files that add to each other, as COCO's things and stuff do, from two versions of one."""

from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels
from boxpaint.formats.notes import Notes
from boxpaint.formats.splits import SPLITS

_ROUNDING = 1e-3  # by which the fingerprints of the same boxes may differ when they are written twice


def without_second_versions(labels: Labels, first: NDArray[np.intp], notes: Notes) -> Labels:
    """Where two files give a picture the same boxes, keep one set. Refuse files that contradict each other.

    Args:
        labels: With boxes in fractions.
        first: [P] for each entry, the first entry that names the same picture.
        notes: Receives what was dropped.
    """
    counts = labels.counts()
    sources = {source: at for at, source in enumerate(dict.fromkeys(labels.sources))}
    source_of = np.array([sources[source] for source in labels.sources])
    # Only files with boxes can disagree, and most pictures are named by one such file.
    has_boxes = np.bincount(source_of, counts)[source_of] > 0
    is_shared = has_boxes & (np.bincount(first[has_boxes], minlength=len(first))[first] > 1)
    entries_of = defaultdict(list)
    for entry, picture in zip(np.flatnonzero(is_shared).tolist(), first[is_shared].tolist(), strict=True):
        entries_of[picture].append(entry)
    pairs_of = defaultdict(list)
    for entries in entries_of.values():
        for a, b in combinations({labels.sources[entry]: entry for entry in entries}.values(), 2):
            pairs_of[labels.sources[a], labels.sources[b]].append((a, b))
    if not pairs_of:
        return labels

    places, named_places = _fingerprints(labels, 0), _fingerprints(labels, labels.labels[:, None])
    classes = defaultdict(set)
    for code in np.unique(source_of[labels.owners] * len(labels.classes) + labels.labels).tolist():
        classes[code // len(labels.classes)].add(code % len(labels.classes))
    dropped = np.zeros(len(first), bool)
    for files, pairs in pairs_of.items():
        a, b = np.array(pairs).T
        both = (counts[a] > 0) & (counts[b] > 0)
        if not both.any() or any("keypoints" in Path(file).name for file in files):  # those repeat one class
            continue
        is_same = np.abs(named_places[a] - named_places[b]).max(1) < _ROUNDING
        notes.add_each(
            "boxes that two files both give, kept once",
            labels.pictures,
            b[is_same].repeat(counts[b[is_same]]),
        )
        dropped[b[is_same]] = True
        is_renamed = (np.abs(places[a] - places[b]).max(1) < _ROUNDING)[both].mean() > 0.5
        if not (is_renamed or classes[sources[files[0]]] & classes[sources[files[1]]]):
            continue
        for one, other in zip(a[~is_same].tolist(), b[~is_same].tolist(), strict=True):
            if len({labels.splits[one], labels.splits[other]} - {""}) < 2:
                raise BoxpaintError(
                    f"{files[0]} and {files[1]} give different boxes for {labels.pictures[one]}, so one may "
                    "correct the other. Move the outdated file away, or join the two."
                )
            # A picture in two splits stays in the first, with that split's boxes.
            earlier, later = sorted((one, other), key=lambda entry: SPLITS.index(labels.splits[entry]))
            dropped[later] |= counts[earlier] > 0
    return labels.with_boxes(~dropped[labels.owners])


def _fingerprints(labels: Labels, phases: NDArray[np.intp] | int) -> NDArray[np.float64]:
    """[P, 4] sums that are alike for the same boxes in any order. The sine stops edits from cancelling."""
    waves = 2 + np.sin(5 * labels.boxes + phases)
    return np.stack([np.bincount(labels.owners, wave, len(labels.pictures)) for wave in waves.T], 1)
