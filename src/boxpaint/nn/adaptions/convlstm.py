"""Three ConvLSTM layers over the objects in random order, added to the raw masks (S3.3 of the supplement).

The supplement gives the hidden state a channel an object, which fixes the number of objects. Here it has a
fixed width, and each step's output corrects that step's object.
"""

import torch
from torch import Tensor, nn

from boxpaint.nn.adaptions.base import Adaption, ObjectCodes, Plan
from boxpaint.nn.basics import as_maps, as_rows, resize
from boxpaint.nn.convolutions import Conv
from boxpaint.nn.spectral import Linear


class ConvLstmAdaption(Adaption):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.features = Linear(plan.code_width, plan.width)
        self.layers = nn.ModuleList(Conv(2 * plan.width, 4 * plan.width) for _ in range(3))
        self.to_correction = Conv(plan.width, 1, side=1)

    def forward(self, raw: Tensor, objects: ObjectCodes) -> Tensor:
        small, features = resize(raw, self.grid(raw)), self.features(objects.codes)
        # Sorting by a latent shuffles, yet a seeded picture keeps its order. Padding comes last, so that
        # it affects no object.
        order = objects.latents[..., 0].masked_fill(~objects.valid, torch.inf).argsort(stable=True)
        pictures = torch.arange(len(raw), device=raw.device)
        scene = as_maps(as_rows(small) @ features, self.grid(raw))
        states = [(scene, torch.zeros_like(scene))] * len(self.layers)
        corrections = []
        for place in order.T:
            x = small[pictures, place, None] * features[pictures, place, :, None, None]
            for depth, layer in enumerate(self.layers):
                hidden, cell = states[depth]
                enter, forget, leave, candidate = layer(torch.cat([x, hidden], 1)).chunk(4, 1)
                cell = forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
                x = leave.sigmoid() * cell.tanh()
                states[depth] = x, cell
            corrections.append(self.to_correction(x))
        unshuffled = torch.cat(corrections, 1)[pictures[:, None], order.argsort()]
        return (raw + resize(unshuffled, raw.shape[2:])).relu() * objects.valid[..., None, None]
