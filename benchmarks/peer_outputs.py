"""Record what the LAMA authors' networks give for the weights and inputs of tests/parity.py.

    PYTHONPATH=tests python benchmarks/peer_outputs.py PATH

PATH is a checkout of github.com/ZejianLi/LAMA. The stored outputs are from its commit f873792.
"""

import re
import sys
from pathlib import Path
from unittest.mock import patch

import parity
import torch
from peer import import_networks
from safetensors.torch import save_file

from boxpaint.inference.importing import _BLOCK, _renamed


def discriminator_name(key):
    key = re.sub(r"^block(\d)", lambda found: f"blocks.{int(found[1]) - 1}", key)
    for theirs, ours in ("l_im", "image_score"), ("l_obj", "object_score"), ("l_y", "classes"):
        key = key.replace(theirs, ours)
    return _renamed(key, [])


def take_weights(theirs, ours, name_of):
    weights = ours.state_dict()
    taken = {key: weights.pop(name_of(key)).view_as(each) for key, each in theirs.state_dict().items()}
    assert not weights, f"they have no {list(weights)}"
    theirs.load_state_dict(taken)
    return theirs.eval()


def generator_outputs(network, side):
    ours, inputs = parity.generator_and_inputs(side)
    blocks = sorted({found[1] for key in network.state_dict() if (found := _BLOCK.search(key))})
    take_weights(network, ours, lambda key: _renamed(key, blocks))
    start, end = parity.LAYOUTS.boxes.split(2, 2)
    planes = (plane for pair in inputs.noise.split(ours.noise_lengths, 1) for plane in pair.chunk(2, 1))
    with patch.object(
        torch.Tensor, "normal_", lambda empty: next(planes).reshape(empty.shape)
    ):  # layer noise
        outputs = network(
            inputs.objects.view(2, 2, -1),
            torch.cat([start, end - start], 2),
            inputs.image,
            parity.LAYOUTS.labels,
            True,
        )
    return dict(zip(("images", "adapted_masks", "raw_masks"), map(parity.thinned, outputs), strict=True))


def discriminator_outputs(network, side):
    ours, images = parity.discriminator_and_images(side)
    numbered = [name for name, _ in network.named_children() if name.startswith("block_obj")]
    names = dict(zip(numbered[::-1], ("object_block", "shared_block", "small_block"), strict=False))
    take_weights(
        network,
        ours,
        lambda key: discriminator_name(re.sub(r"block_obj\d", lambda found: names[found[0]], key)),
    )
    boxes = torch.cat([torch.tensor([[0], [0], [1], [1]]), side * parity.LAYOUTS.boxes.view(4, 4)], 1)
    image_logits, object_logits = network(images, parity.LAYOUTS.labels.flatten(), boxes)
    return {"image_logits": image_logits, "object_logits": object_logits[:, 0]}


@torch.no_grad()
def main(path):
    generators, discriminators = import_networks(path, torch.device("cpu"))
    recorded, shape = {}, {"ch": parity.WIDTH, "num_classes": parity.CLASSES}
    for side in parity.SIDES:
        outputs = generator_outputs(getattr(generators, f"ResnetGenerator{side}")(**shape), side)
        outputs |= discriminator_outputs(getattr(discriminators, f"ResnetDiscriminator{side}")(**shape), side)
        recorded |= {f"{side}/{name}": each.contiguous() for name, each in outputs.items()}
    save_file(recorded, parity.EXPECTED)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
