"""What the detection score reads from COCO files and datasets do not keep: crowds, ids, and results."""

from collections import Counter
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Annotated

import msgspec
import numpy as np

from boxpaint.data.images import read_header
from boxpaint.errors import BoxpaintError
from boxpaint.evaluation.metrics.average_precision import Mark
from boxpaint.evaluation.scoring import Scoring
from boxpaint.evaluation.sources import FolderSource
from boxpaint.formats import coco
from boxpaint.formats.parsing import read_json
from boxpaint.formats.readers import label_files
from boxpaint.formats.tree import Tree

_MOST_OUTSIDE = 0.02  # of detections' centres

Pixels = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]


class _Image(msgspec.Struct):
    id: coco.Id
    file_name: str


class _Listing(msgspec.Struct):
    images: list[_Image]


class _Category(msgspec.Struct):
    id: int
    name: str


class _Instance(msgspec.Struct):
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: int = 0


class _Instances(_Listing):
    categories: list[_Category]
    annotations: list[_Instance]


class _Result(msgspec.Struct):
    image_id: coco.Id
    category_id: coco.Id
    bbox: tuple[Pixels, Pixels, Pixels, Pixels]
    score: Pixels


def benchmark_things(scoring: Scoring) -> tuple[list[Mark], dict[str, int]] | None:
    """For COCO-Stuff, every thing in the scored pictures, small ones and crowds too, and the classes' ids."""
    if not scoring.dataset.format.startswith("benchmark coco-stuff"):
        return None
    file = Tree(scoring.dataset.path.expanduser()).named(f"instances_{scoring.listed_name}2017.json")
    assert file is not None, "the benchmark was read from it"
    document = read_json(file, _Instances, "a COCO file")
    by_stem = {path.stem: index for index, path in enumerate(scoring.split.paths)}
    pictures = {each.id: by_stem.get(_stem(each.file_name)) for each in document.images}
    names = {each.id: each.name for each in document.categories}
    marks = [
        Mark(
            at, names[each.category_id], _corners(each.bbox, *scoring.split.sizes[at]), 1, bool(each.iscrowd)
        )
        for each in document.annotations
        if (at := pictures.get(each.image_id)) is not None
    ]
    return marks, {name: number for number, name in names.items()}


def read_results(file: Path, scoring: Scoring, class_ids: dict[str, int]) -> list[Mark]:
    """Detections in the first sample of each scored layout. Those in other pictures are passed over."""
    results = read_json(file, list[_Result], "a COCO results file (image_id, category_id, bbox, score)")
    pictures = _pictures(file, scoring, {each.image_id for each in results})
    names = {_plain(name): name for name in (*scoring.dataset.classes, *class_ids)}
    names |= {str(number): name for name, number in class_ids.items()}
    sizes = _sizes(scoring)
    marks = [
        Mark(at, names.get(_plain(each.category_id), ""), _corners(each.bbox, *sizes[at]), each.score)
        for each in results
        if (at := pictures[_plain(each.image_id)]) is not None
    ]
    if results and not any(each.label for each in marks):
        raise BoxpaintError(
            f"{file}: no detection is of a scored picture and a class of the dataset. As category_id, write "
            "the dataset's own id or the class's name."
        )
    boxes = np.reshape([each.box for each in marks], (-1, 4))
    if (boxes[:, 2:] < boxes[:, :2]).any() or (len(boxes) and np.abs(boxes * sizes[0][0]).max() <= 2):
        raise BoxpaintError(f"{file}: its boxes are not [x, y, width, height] in pixels. Write them so.")
    if (outside := ((boxes[:, :2] + boxes[:, 2:]) / 2 > 1).any(1).sum()) > _MOST_OUTSIDE * len(boxes):
        raise BoxpaintError(
            f"{file}: {outside:,} boxes lie outside their pictures of {sizes[0][0]}x{sizes[0][1]}. A box is "
            "[x, y, width, height]. If the pictures were resized for the detector, give --side detector=512."
        )
    return marks


def _pictures(file: Path, scoring: Scoring, written: set[coco.Id]) -> dict[str, int | None]:
    """The scored picture that each id means. An id is a picture's name, or its number in a COCO file."""
    stems = _stems(scoring)
    by_name, ids = {_plain(stem): at for stem, at in stems.items()}, set(map(_plain, written))
    listings = []
    if not written <= stems.keys():  # names in quotes can mean nothing else
        folders = [scoring.source.path] if isinstance(scoring.source, FolderSource) else []
        trees = map(Tree, [scoring.dataset.path.expanduser(), *folders])
        listings = [listing for tree in trees for listing in label_files(tree).get("COCO", ())]
    numberings = {"the pictures' names": by_name}
    for listing in listings:
        images = read_json(listing, _Listing, "a COCO file").images
        numberings[str(listing)] = {
            _plain(each.id): by_name.get(_plain(_stem(each.file_name))) for each in images
        }
    meanings = {
        source: {each: numbering[each] for each in ids}
        for source, numbering in numberings.items()
        if ids <= numbering.keys() and (not ids or any(numbering[each] is not None for each in ids))
    }
    fix = f'As image_id, write the picture\'s name in quotes, such as "{scoring.split.paths[0].stem}".'
    if not meanings:
        raise BoxpaintError(
            f"{file}: image_id {min(ids - by_name.keys() or ids)!r} is not a scored picture. {fix}"
        )
    (first, meaning), *others = meanings.items()
    for other, each in others:
        if each != meaning:
            raise BoxpaintError(f"{file}: its image_id could follow {first} or {other}, which differ. {fix}")
    return meaning


def _stems(scoring: Scoring) -> dict[str, int | None]:
    """Of every real and generated picture, with the index of those that are scored."""
    samples = scoring.source.samples if isinstance(scoring.source, FolderSource) else {}
    files = chain(*(split.files for split in scoring.dataset.splits.values()), *samples.values())
    stems: dict[str, int | None] = {Path(each).stem: None for each in files}
    repeats = Counter(path.stem for path in scoring.split.paths)
    stems |= {path.stem: at for at, path in enumerate(scoring.split.paths) if repeats[path.stem] == 1}
    return stems | {Path(samples[real][0]).stem: at for at, real in enumerate(scoring.split.files) if samples}


def _sizes(scoring: Scoring) -> list[tuple[int, int]]:
    """Of the pictures that the detector saw."""
    if side := scoring.sides.get("detector"):
        return [(side, side)] * len(scoring.split)
    if isinstance(scoring.source, FolderSource):
        return [read_header(scoring.source.samples[real][0])[:2] for real in scoring.split.files]
    return [scoring.size] * len(scoring.split)


def _corners(bbox: tuple[float, float, float, float], width: int, height: int) -> tuple[float, ...]:
    x, y, box_width, box_height = bbox
    return x / width, y / height, (x + box_width) / width, (y + box_height) / height


def _stem(file_name: str) -> str:
    return PureWindowsPath(file_name).stem  # which takes either kind of slash


def _plain(written: coco.Id) -> str:
    """139, 139.0 and "000139" are one id."""
    text = str(written).removesuffix(".0") if isinstance(written, float) else str(written)
    return (text.lstrip("0") or "0") if text.isdecimal() else text
