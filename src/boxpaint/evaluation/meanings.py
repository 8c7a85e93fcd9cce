"""What the scores mean, in words for someone who has not met them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from boxpaint.evaluation.result import Score

MEANINGS = {
    "fid": "How far the pictures, as a set, lie from real ones for a network that knows everyday objects.",
    "kid": "As FID, but fair to small sets: real pictures score about 0.",
    "is": "How clearly the pictures show varied ImageNet objects. It says little of other subjects.",
    "fd-dinov2": "How far the pictures, as a set, lie from real ones for DINOv2, which notices shape.",
    "precision": "The share of generated pictures that resemble some real ones.",
    "recall": "The share of real pictures that resemble some generated ones: how much variety is covered.",
    "consistency": "Whether a picture's nearest real picture has the same classes in it.",
    "scene-fid": "FID of the boxes alone, cut out of their pictures.",
    "crop-kid": "KID of the boxes alone, cut out of their pictures.",
    "crop-precision": "The share of generated objects that resemble some real ones.",
    "crop-recall": "The share of real objects that resemble some generated ones.",
    "crop-consistency": "Whether an object's nearest real object has the same class.",
    "diversity": "How much two pictures of one layout differ. Real pictures are of two different layouts.",
    "adherence": "How often a classifier that learned from real objects finds the right class in a box.",
    "cas": "How well a classifier that learned only from generated objects does on real ones.",
    "detection": "How well a detector finds the layout's objects in the pictures (average precision).",
    "mask-entropy": "How undecided the model is about which object owns a pixel.",
    "copies": "The share of pictures that are near copies of a training picture.",
    "nearest-training": "The distance to the nearest training picture, over that to the next ones.",
}
# The metrics that blur makes worse, and that are cheap to score a second time.
BLUR_HARMS = (
    *("fid", "kid", "fd-dinov2", "scene-fid", "crop-kid", "adherence"),
    *("precision", "recall", "consistency", "crop-precision", "crop-recall", "crop-consistency"),
)

# Each question goes to the first of its metrics that was scored.
_QUESTIONS = {
    "Do the pictures look real?": ("fd-dinov2", "kid", "fid"),
    "Does each box show its class?": ("adherence",),
}
_GRADES = (
    (0.9, "Yes, about as well as real pictures."),
    (0.7, "Mostly."),
    (0.35, "Only in part."),
    (0.0, "No: little better than heavy blur."),
    (float("-inf"), "No: worse than heavy blur."),
)
_MOST_COPIES = 0.05  # beyond the share that real pictures have


class Finding(NamedTuple):
    question: str
    answer: str
    score: Score


def meaning(score: Score) -> str:
    return MEANINGS.get(score.name) or MEANINGS.get(score.metric, "")


def standing(score: Score) -> float | None:
    """Where a score lies from heavy blur (0) to real pictures (1), if those two are in the right order."""
    if score.real is None or score.blurred is None:
        return None
    value, real, blurred = score.value, score.real, score.blurred
    if score.better == "lower":  # these are squared distances, which would flatter all but the worst
        value, real, blurred = (-math.sqrt(max(each, 0)) for each in (value, real, blurred))
    return (value - blurred) / (real - blurred) if real > blurred else None


def findings(scores: Sequence[Score]) -> Iterator[Finding]:
    """Plain answers to the questions that the scores can settle."""
    placed = {each.metric: (each, place) for each in scores if (place := standing(each)) is not None}
    for question, metrics in _QUESTIONS.items():
        for score, place in [placed[name] for name in metrics if name in placed][:1]:
            yield Finding(question, next(words for least, words in _GRADES if place >= least), score)
    for score in scores:
        if score.name == "copies":
            copying = score.value > (score.real or 0) + _MOST_COPIES
            answer = f"{'No' if copying else 'Yes'}: {score.value:.0%} are near copies of a training picture"
            real = "" if score.real is None else f", against {score.real:.0%} of real pictures"
            yield Finding("Are the pictures new?", f"{answer}{real}.", score)
