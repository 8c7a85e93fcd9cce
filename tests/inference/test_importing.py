"""Files in the authors' format: narrow networks with random weights, beside the authors' own outputs."""

import itertools
import json
import re
from fractions import Fraction

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

import boxpaint
from boxpaint import BoxpaintError, Latents, Layout, Object
from boxpaint.inference.coco_stuff import COCO_STUFF_IDS
from boxpaint.inference.importing import _renamed
from boxpaint.models.base import Inputs
from boxpaint.models.lama.generator import LamaGenerator
from boxpaint.models.lama.paper import paper_generator
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.size import Size

TABLE = "module.label_embedding.weight"


@pytest.fixture
def theirs(real_data):
    return torch.load(real_data / "lama-checkpoints/lama-64.pth", weights_only=True)


def saved(content, folder):
    torch.save(content, folder / "theirs.pth")
    return folder / "theirs.pth"


def vocabulary(names, folder):
    (folder / "vocab.json").write_text(json.dumps({"object_idx_to_name": names}))
    return folder / "vocab.json"


@pytest.mark.parametrize("side", [64, 128])
def test_an_imported_model_reproduces_the_authors_outputs(real_data, cli, tmp_path, side):
    assert cli("import", real_data / f"lama-checkpoints/lama-{side}.pth", "--out", tmp_path / "model")[0] == 0
    model = boxpaint.load(tmp_path / "model", "cpu")
    expected = load_file(real_data / f"lama-checkpoints/lama-{side}-expected.safetensors")
    names = {number: name for name, number in model.class_ids.items()}
    valid, (start, extent) = expected["category_ids"] > 0, expected["boxes_xywh"].split(2, -1)
    boxes, ids, z = (
        [each[kept] for each, kept in zip(tensor, valid, strict=True)]
        for tensor in (
            torch.cat([start, start + extent], -1),
            expected["category_ids"],
            expected["z_objects"],
        )
    )
    labels = [[names[number] for number in each.tolist()] for each in ids]

    batch = LayoutBatch.pad(
        [each.numpy() for each in boxes], [list(map(model.classes.index, each)) for each in labels]
    )
    draws = Inputs(expected["z_image"], torch.cat(z), torch.zeros(3, model.generator.noise_length))
    for ours, name in zip(
        model.generator(batch, draws), ("image", "raw_masks", "adapted_masks"), strict=False
    ):
        assert_close(ours, expected[name], atol=1e-4, rtol=0)

    layout = Layout(
        objects=[
            Object(label=label, box=box) for label, box in zip(labels[1], boxes[1].tolist(), strict=True)
        ]
    )
    (image,) = model.generate([layout], latents=Latents(expected["z_image"][1:2], z[1:2], noise=0))
    np.testing.assert_allclose(
        np.asarray(image), (expected["image"][1].permute(1, 2, 0) + 1) * 127.5, atol=0.52
    )


def test_the_largest_generator_names_its_blocks_another_way(real_data, tmp_path):
    """Their 256-pixel files have the keys of the others, but `res.0.model` to `res.5.model` for blocks."""
    keys = torch.load(real_data / "lama-checkpoints/lama-128.pth", weights_only=True)
    ours = LamaGenerator(paper_generator(Size(256, 256), width=4), 184).state_dict()
    theirs = {key: ours[_renamed(key, [])] for key in keys if ".res" not in key}
    for block, key in itertools.product(range(6), (key for key in keys if ".res1." in key)):
        weight = ours[_renamed(key, ["1"]).replace("blocks.0", f"blocks.{block}")]
        theirs[key.replace("res1", f"res.{block}.model")] = weight
    model = boxpaint.import_checkpoint(saved(theirs, tmp_path))
    assert model.size == (256, 256)
    assert torch.equal(model.generator.blocks[5].conv2.weight, ours["blocks.5.conv2.weight"])


def test_the_class_names_are_cocos_own(real_data):
    files = (real_data / "coco-stuff-200/annotations").glob("*_val2017.json")
    official = {
        each["name"]: each["id"] for file in files for each in json.loads(file.read_bytes())["categories"]
    }
    assert official == COCO_STUFF_IDS | {"other": 183}


def test_a_visual_genome_model_adds_its_object_over_the_frame(theirs, tmp_path):
    theirs[TABLE] = theirs[TABLE][1:180]  # so that class 0 is COCO's person, and class 1 its bicycle
    path = saved(theirs, tmp_path)
    with pytest.raises(BoxpaintError, match=r"179 class rows.*--vocab"):
        boxpaint.import_checkpoint(path)
    with pytest.raises(BoxpaintError, match="has 2 names"):
        boxpaint.import_checkpoint(path, vocabulary(["__image__", "a"], tmp_path))
    model = boxpaint.import_checkpoint(
        path, vocabulary(["__image__", *(f"c{row}" for row in range(1, 179))], tmp_path)
    )
    assert (len(model.classes), model.class_ids["c1"]) == (178, 1)

    theirs[TABLE] = torch.nn.functional.pad(theirs[TABLE], (0, 0, 1, 4))
    coco, box, (image, z) = (
        boxpaint.import_checkpoint(saved(theirs, tmp_path)),
        (0.1, 0.2, 0.6, 0.9),
        torch.randn(2, 1, 128),
    )
    spelt_out = Layout(objects=[Object(label="bicycle", box=box), Object(label="person", box=(0, 0, 1, 1))])
    (wanted,) = coco.generate([spelt_out], latents=Latents(image, [torch.cat([z, image.flip(1)])], noise=0))
    (ours,) = model.generate(
        [Layout(objects=[Object(label="c1", box=box)])], latents=Latents(image, [z], noise=0)
    )
    np.testing.assert_allclose(np.asarray(ours, int), np.asarray(wanted, int), atol=1)


def test_an_imported_model_fine_tunes(real_data, scenes, tmp_path, capsys):
    boxpaint.import_checkpoint(real_data / "lama-checkpoints/lama-64.pth").save(tmp_path / "model")
    settings = {"batch_size": 2, "discriminator.width": 2}
    run = boxpaint.train(
        scenes, tmp_path / "run", preset="lama", steps=1, from_model=tmp_path / "model", settings=settings
    )
    assert "Classes reused: tree, house" in capsys.readouterr().err
    assert boxpaint.load(run).size == (64, 64)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda weights: weights | {"module.extra": torch.zeros(1)}, "module.extra is unknown"),
        (lambda weights: weights | {"fc.bias": weights["module.fc.bias"]}, "fc.bias is unknown"),
        (
            lambda weights: {k: v for k, v in weights.items() if k != "module.fc.bias"},
            "nothing stands for start.bias",
        ),
        (
            lambda weights: weights | {"module.fc.bias": torch.zeros(7)},
            "module.fc.bias has shape [7], not [1024]",
        ),
        (
            lambda weights: weights | {"module.res5.alpha": torch.tensor(torch.nan)},
            "res5.alpha is not finite",
        ),
        (lambda weights: {k: v for k, v in weights.items() if "res5" not in k}, "has 3 blocks"),
        (lambda weights: {"module.obD.l7.bias": torch.zeros(1)}, "as a discriminator"),
        (lambda weights: {"epoch": 3, "generator": weights}, "not a plain state dict"),
        (lambda weights: weights | {"module.fc.bias": Fraction(1, 2)}, "more than tensors"),
    ],
)
def test_anything_else_is_refused_with_the_cause(theirs, tmp_path, spoil, cause):
    with pytest.raises(BoxpaintError, match=re.escape(cause)):
        boxpaint.import_checkpoint(saved(spoil(theirs), tmp_path))


def test_the_command_never_replaces_a_file(cli, tmp_path):
    (tmp_path / "page.pth").write_text("<html>Quota exceeded</html>")
    for out, cause in (tmp_path / "page.pth", "already exists"), (tmp_path / "model", "damaged"):
        code, _, messages = cli("import", tmp_path / "page.pth", "--out", out)
        assert (code, cause in messages) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<html>Quota exceeded</html>"]
