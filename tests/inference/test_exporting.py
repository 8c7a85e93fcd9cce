import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tiny
import torch

import boxpaint
from boxpaint import BoxpaintError, Model
from boxpaint.inference.exporting import export_onnx


@pytest.mark.parametrize(
    "variant",
    [{"context": True}, {"family": "lostgan-v2", "adaption": "softmax", "background": "object"}],
    ids=["fast", "other"],
)
def test_onnx_runtime_matches_torch_for_any_batch_and_object_count(cli, tmp_path, variant):
    model = Model(tiny.generator(size=(36, 32), multipliers=(2, 1, 1), **variant), ["a", "細胞", "c"], {})
    model.save(tmp_path / "model")
    assert cli("export", tmp_path / "model", "--out", tmp_path / "model.onnx")[0] == 0
    assert str(Path(boxpaint.__file__).parent).encode() not in (tmp_path / "model.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes

    for counts in [1], [0], [7, 0, 2, 20]:
        layouts = tiny.layouts(counts)
        draws = model.generator.random_inputs(layouts, torch.default_generator)
        inputs = {
            "boxes": layouts.boxes,
            "labels": layouts.labels.where(layouts.valid, -1),
            "z_image": draws.image,
            "z_objects": layouts.unpack(draws.objects),
            "noise": draws.noise,
        }
        (images,) = session.run(None, {name: each.numpy() for name, each in inputs.items()})
        np.testing.assert_allclose(images, model.generator(layouts, draws).images.detach(), atol=1e-4)


def test_convlstm_is_refused(tmp_path):
    with pytest.raises(BoxpaintError, match="cannot be exported"):
        export_onnx(Model(tiny.generator(adaption="convlstm"), list("abc"), {}), tmp_path / "model.onnx")
