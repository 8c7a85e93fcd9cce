"""Mask adaptions: ways for overlapping objects to settle who is visible."""

from boxpaint.models.adaptions.base import Adaption
from boxpaint.models.adaptions.convlstm import ConvLstmAdaption
from boxpaint.models.adaptions.fusion import SoftmaxFusion
from boxpaint.models.adaptions.lama import DirectSoftmax, LocalityAware

ADAPTIONS: dict[str, type[Adaption]] = {
    "lama": LocalityAware,
    "none": Adaption,
    "softmax": DirectSoftmax,
    "softmax-fusion": SoftmaxFusion,
    "convlstm": ConvLstmAdaption,
}
