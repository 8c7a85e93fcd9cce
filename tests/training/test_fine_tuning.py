import pytest
import tiny
import torch

import boxpaint
from boxpaint import BoxpaintError, Model


@pytest.fixture
def source(tmp_path):
    model = Model(tiny.generator(), ["tree", "zebra", "sky"], {})
    model.save(tmp_path / "source.safetensors")
    return model, tmp_path / "source.safetensors"


def test_classes_are_matched_by_name_and_listed(scenes, source, tmp_path, capsys):
    model, path = source
    still = {"discriminator": {"name": "resnet", "width": 2}, "objective.generator_rate": 1e-12}
    tuned = boxpaint.load(
        boxpaint.train(scenes, tmp_path / "run", steps=1, from_model=path, settings=still), "cpu"
    )
    rows = dict(zip(tuned.classes, tuned.generator.classes, strict=True))
    torch.testing.assert_close(torch.stack([rows["tree"], rows["sky"]]), model.generator.classes[[0, 2]])
    assert not any(torch.allclose(row, model.generator.classes[1], atol=0.1) for row in rows.values())
    torch.testing.assert_close(tuned.generator.to_rgb.weight, model.generator.to_rgb.weight)
    messages = capsys.readouterr().err
    assert "Classes reused: sky, tree\n" in messages
    assert "Classes new: ground, sun, cloud, house\n" in messages


@pytest.mark.parametrize("options", [{"size": 64}, {"settings": {"generator.width": 8}}])
def test_another_shape_is_refused(scenes, source, tmp_path, options):
    with pytest.raises(BoxpaintError, match="--from keeps its model's size and widths"):
        boxpaint.train(scenes, tmp_path / "run", steps=1, from_model=source[1], **options)
