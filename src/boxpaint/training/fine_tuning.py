"""Starting from a trained model whose classes may be other ones."""

from collections.abc import Sequence

import torch

from boxpaint.inference.model import Model
from boxpaint.models.base import Generator
from boxpaint.runtime.terminal import say


def inherit(generator: Generator, classes: Sequence[str], source: Model) -> None:
    """Copy `source` into a new generator. Classes match by name; the others start afresh."""
    weights = source.weights()
    known = {name: row for row, name in enumerate(source.classes)}
    for key, table in generator.state_dict().items():
        if key.rpartition(".")[2] == "classes":
            table = table.cpu()
            rows = [
                weights[key][known[name]] if name in known else table[row] for row, name in enumerate(classes)
            ]
            weights[key] = torch.stack(rows)
    generator.load_state_dict(weights)
    say(f"Classes reused: {', '.join(name for name in classes if name in known) or 'none'}")
    say(f"Classes new: {', '.join(name for name in classes if name not in known) or 'none'}")
