"""Softmax fusion of the raw masks, with a learned temperature (S2 of the LAMA supplement)."""

from torch import Tensor

from boxpaint.nn.adaptions.base import Adaption, ObjectCodes, Plan, softmax_over_objects
from boxpaint.nn.basics import scalar


class SoftmaxFusion(Adaption):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.temperature = scalar(0.9)

    def forward(self, raw: Tensor, objects: ObjectCodes) -> Tensor:
        return softmax_over_objects(raw / self.temperature.clamp(1e-3, 1), objects.valid)
