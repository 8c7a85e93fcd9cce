"""Starting from a trained model whose classes may be other ones."""

from collections.abc import Sequence

from boxpaint.model.model import Model
from boxpaint.models.generator import Generator
from boxpaint.terminal import say


def inherit(generator: Generator, classes: Sequence[str], source: Model) -> None:
    """Copy `source` into a new generator. Classes match by name; the others start afresh."""
    weights = source.generator.state_dict()
    known = dict(zip(source.classes, weights["classes"], strict=True))
    table = generator.classes.detach().clone()
    for index, name in enumerate(classes):
        if name in known:
            table[index] = known[name]
    generator.load_state_dict(weights | {"classes": table})
    say(f"Classes reused: {', '.join(name for name in classes if name in known) or 'none'}")
    say(f"Classes new: {', '.join(name for name in classes if name not in known) or 'none'}")
