"""Mask adaptions: ways for overlapping objects to settle who is visible."""

from boxpaint.nn.adaptions.base import Adaption
from boxpaint.nn.adaptions.convlstm import ConvLstmAdaption
from boxpaint.nn.adaptions.fusion import SoftmaxFusion
from boxpaint.nn.adaptions.lama import DirectSoftmax, LocalityAware

ADAPTIONS: dict[str, type[Adaption]] = {
    "lama": LocalityAware,
    "none": Adaption,
    "softmax": DirectSoftmax,
    "softmax-fusion": SoftmaxFusion,
    "convlstm": ConvLstmAdaption,
}
