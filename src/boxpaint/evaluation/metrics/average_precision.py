"""COCO's average precision, by pycocotools. Boxes stay in fractions, as stretching a frame changes no IoU."""

import io
from collections.abc import Collection, Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple

from boxpaint.evaluation.extractors import MOST_DETECTIONS
from boxpaint.runtime.extras import import_extra


class Mark(NamedTuple):
    """A true box or a detection."""

    picture: int
    label: str
    box: Sequence[float]  # x0, y0, x1, y1
    confidence: float = 1
    is_crowd: bool = False


class Precision(NamedTuple):
    ap: float
    ap50: float
    ap75: float
    classes: dict[str, float]


def average_precision(truth: Sequence[Mark], found: Sequence[Mark], classes: Collection[str]) -> Precision:
    """The mean over those of `classes` that have a true box, of which there must be one."""
    names = sorted({each.label for each in truth if each.label in classes and not each.is_crowd})
    ids = {name: number for number, name in enumerate(names, 1)}
    pictures = [{"id": number} for number in {each.picture for each in (*truth, *found)}]

    def indexed(marks: Sequence[Mark]) -> Any:
        coco = import_extra("pycocotools.coco", "evaluate").COCO()
        annotations = [
            _annotation(each, number, ids[each.label])
            for number, each in enumerate(marks, 1)
            if each.label in ids
        ]
        categories = [{"id": number} for number in ids.values()]
        coco.dataset = {"images": pictures, "categories": categories, "annotations": annotations}
        coco.createIndex()
        return coco

    with redirect_stdout(io.StringIO()):
        judge = import_extra("pycocotools.cocoeval", "evaluate").COCOeval(
            indexed(truth), indexed(found), "bbox"
        )
        judge.params.areaRng, judge.params.maxDets = judge.params.areaRng[:1], [MOST_DETECTIONS]
        judge.evaluate()
        judge.accumulate()
    table = judge.eval["precision"][..., 0, 0].mean(1)  # [IoU from 0.5 to 0.95, class]
    by_class = dict(zip(names, table.mean(0).tolist(), strict=True))
    return Precision(float(table.mean()), float(table[0].mean()), float(table[5].mean()), by_class)


def _annotation(mark: Mark, number: int, category: int) -> dict[str, Any]:
    x0, y0, x1, y1 = mark.box
    return {
        "id": number,
        "image_id": mark.picture,
        "category_id": category,
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": (x1 - x0) * (y1 - y0),
        "score": mark.confidence,
        "iscrowd": int(mark.is_crowd),
    }
