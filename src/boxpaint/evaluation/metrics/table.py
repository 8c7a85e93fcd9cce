"""Every metric by name, in the order of the scores. Listing the names imports none of them."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from boxpaint.evaluation.metrics.base import Metric

METRICS = {
    "fid": "distances:FID",
    "kid": "distances:KID",
    "is": "inception_score:INCEPTION_SCORE",
    "fd-dinov2": "distances:FD_DINOV2",
    "precision": "manifold:PRECISION",
    "recall": "manifold:RECALL",
    "consistency": "manifold:CONSISTENCY",
    "scene-fid": "distances:SCENE_FID",
    "crop-kid": "distances:CROP_KID",
    "crop-precision": "manifold:CROP_PRECISION",
    "crop-recall": "manifold:CROP_RECALL",
    "crop-consistency": "manifold:CROP_CONSISTENCY",
    "diversity": "diversity:DIVERSITY",
    "adherence": "adherence:ADHERENCE",
    "cas": "classifier:CAS",
    "detection": "detection:DETECTION",
    "mask-entropy": "mask_entropy:MASK_ENTROPY",
    "memorisation": "memorisation:MEMORISATION",
}


def metric_named(name: str) -> "Metric":
    metric: Metric = resolve_name(f"{__package__}.{METRICS[name]}")
    return metric
