"""Locality-aware mask adaption (figure S1 of the supplement), and its variant that infers new masks (S2)."""

from torch import Tensor, nn

from boxpaint.nn.adaptions.base import Adaption, ObjectCodes, Plan, softmax_over_objects
from boxpaint.nn.basics import as_maps, as_rows, resize, scalar
from boxpaint.nn.blocks import GatedConv
from boxpaint.nn.norm import GROUPS
from boxpaint.nn.spectral import Linear


class _Matching(Adaption):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.key = Linear(plan.code_width, plan.width)
        self.query = Linear(plan.code_width, plan.width)
        # Group norm's statistics depend on the extent of a map, and would differ from tile to tile.
        norms = (nn.GroupNorm(GROUPS, plan.width) if plan.grid else nn.Identity() for _ in range(2))
        self.local = nn.Sequential(*(GatedConv(norm, plan.width, plan.style) for norm in norms))

    def pixel_queries(self, raw: Tensor, codes: Tensor) -> Tensor:
        """[B, grid's pixels, width], a sum over the objects. Nothing else lets them affect each other."""
        return as_rows(resize(raw, self.grid(raw))) @ self.query(codes)

    def matches(self, raw: Tensor, codes: Tensor, pixel_queries: Tensor | None = None) -> Tensor:
        """E of equation 3, [B, O, *grid]: how well each object's key suits each pixel's surroundings."""
        pixel_queries = self.pixel_queries(raw, codes) if pixel_queries is None else pixel_queries
        local_queries = as_rows(self.local(as_maps(pixel_queries, self.grid(raw))))
        return as_maps(local_queries @ self.key(codes).mT, self.grid(raw))


class LocalityAware(_Matching):
    """Scales each raw mask by factors from 0 to 2."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.gate = scalar(0)  # always from 0: matches are large, and would saturate the tanh

    def forward(self, raw: Tensor, objects: ObjectCodes, pixel_queries: Tensor | None = None) -> Tensor:
        """Given the `pixel_queries` of a whole layout, the objects may be any part of it."""
        factors = 1 + (self.gate.clamp(-1, 1) * self.matches(raw, objects.codes, pixel_queries)).tanh()
        return raw * resize(factors, raw.shape[2:])


class DirectSoftmax(_Matching):
    def forward(self, raw: Tensor, objects: ObjectCodes) -> Tensor:
        return resize(softmax_over_objects(self.matches(raw, objects.codes), objects.valid), raw.shape[2:])
