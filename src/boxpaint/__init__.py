"""Paint a picture from a layout of labelled boxes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from boxpaint.errors import BoxpaintError

if TYPE_CHECKING:
    from boxpaint.curricula.objblur import ObjBlur
    from boxpaint.curricula.shared_progress import SharedProgress
    from boxpaint.data.dataset import Dataset, read_dataset
    from boxpaint.data.overlay import overlay_boxes
    from boxpaint.data.torch_dataset import TorchDataset
    from boxpaint.evaluation.evaluate import evaluate
    from boxpaint.formats.layout_file import read_layouts
    from boxpaint.inference.importing import import_checkpoint
    from boxpaint.inference.latents import Latents
    from boxpaint.inference.model import Model, load
    from boxpaint.inference.variation import interpolate, variations
    from boxpaint.layout import Layout, Object
    from boxpaint.synthesis.synthesize import synthesize
    from boxpaint.training.run import Run
    from boxpaint.training.train import train
    from boxpaint.trials.trial import trial

# Names are imported on first use, so that `boxpaint --help` does not wait for torch.
_HOMES = {
    "Dataset": "data.dataset",
    "Latents": "inference.latents",
    "Layout": "layout",
    "Model": "inference.model",
    "ObjBlur": "curricula.objblur",
    "Object": "layout",
    "Run": "training.run",
    "SharedProgress": "curricula.shared_progress",
    "TorchDataset": "data.torch_dataset",
    "evaluate": "evaluation.evaluate",
    "import_checkpoint": "inference.importing",
    "interpolate": "inference.variation",
    "load": "inference.model",
    "overlay_boxes": "data.overlay",
    "read_dataset": "data.dataset",
    "read_layouts": "formats.layout_file",
    "synthesize": "synthesis.synthesize",
    "train": "training.train",
    "trial": "trials.trial",
    "variations": "inference.variation",
}

__all__ = [
    "BoxpaintError",
    "Dataset",
    "Latents",
    "Layout",
    "Model",
    "ObjBlur",
    "Object",
    "Run",
    "SharedProgress",
    "TorchDataset",
    "evaluate",
    "import_checkpoint",
    "interpolate",
    "load",
    "overlay_boxes",
    "read_dataset",
    "read_layouts",
    "synthesize",
    "train",
    "trial",
    "variations",
]

if not TYPE_CHECKING:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'boxpaint' has no attribute {name!r}")
        return getattr(import_module(f"boxpaint.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
