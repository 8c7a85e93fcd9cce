"""A model as an ONNX graph, for any number of layouts and of objects."""

import json
import warnings
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor, nn

from boxpaint.errors import BoxpaintError
from boxpaint.inference.model import Model
from boxpaint.models.base import Generator, Inputs
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.nn.spectral import fold_for_inference
from boxpaint.runtime.extras import import_extra
from boxpaint.runtime.files import StrPath, write_whole


class _EveryPlace(LayoutBatch):
    """Padding is computed and then zeroed, so that no shape depends on the inputs' values."""

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1)

    def unpack(self, packed: Tensor) -> Tensor:
        return packed.unflatten(0, self.valid.shape) * self.valid.view(
            *self.valid.shape, *[1] * (packed.ndim - 1)
        )


class _Graph(nn.Module):
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(
        self, boxes: Tensor, labels: Tensor, z_image: Tensor, z_objects: Tensor, noise: Tensor
    ) -> Tensor:
        valid = labels >= 0
        layouts = _EveryPlace(boxes * valid[..., None], labels.clamp(min=0), valid, slots=torch.empty(0))
        return self.generator.paint(layouts, Inputs(z_image, layouts.pack(z_objects), noise)).images


def export_onnx(model: Model, path: StrPath) -> None:
    """Write the graph, with the class names in its metadata. A label of -1 is padding."""
    if not model.capabilities.onnx:
        raise BoxpaintError(
            f"this {model.family} model cannot be exported, as it does not paint in one fixed pass. "
            "Those trained with --preset patch, fast or lama can be."
        )
    import_extra("onnxscript", "export")
    graph = _Graph(deepcopy(model.generator).cpu())
    fold_for_inference(graph)
    batch, objects = torch.export.Dim("batch"), torch.export.Dim("objects")
    inputs = {
        "boxes": (torch.zeros(2, 3, 4), {0: batch, 1: objects}),
        "labels": (torch.zeros(2, 3, dtype=torch.int64), {0: batch, 1: objects}),
        "z_image": (torch.zeros(2, graph.generator.latent_width), {0: batch}),
        "z_objects": (torch.zeros(2, 3, graph.generator.latent_width), {0: batch, 1: objects}),
        "noise": (torch.zeros(2, graph.generator.noise_length), {0: batch}),
    }
    examples, shapes = zip(*inputs.values(), strict=True)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "# The axis name")  # it reports that inputs share their axes
        program = torch.onnx.export(
            graph, examples, output_names=["images"], dynamic_shapes=shapes, verbose=False
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this computer's paths
    program.model.metadata_props["classes"] = json.dumps(model.classes)
    write_whole(Path(path), program.model_proto.SerializeToString())
