"""Reading the generator files that LAMA's authors publish."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from boxpaint.errors import BoxpaintError
from boxpaint.formats.sg2im import read_vocabulary
from boxpaint.inference.coco_stuff import COCO_STUFF_IDS, COCO_STUFF_ROWS
from boxpaint.inference.model import Model
from boxpaint.models.lama.generator import LamaSettings
from boxpaint.models.lama.paper import paper_generator
from boxpaint.nn.norm import GROUPS
from boxpaint.runtime.files import StrPath
from boxpaint.size import Size

_MAX_BYTES = 2**30  # the largest published generator has 23M parameters
_SIDE_OF_BLOCK_COUNT = {4: 64, 5: 128, 6: 256}

# Applied in this order, after the blocks have been numbered from 0.
_RENAMES = (
    (r"^module\.", ""),
    (r"weight_orig$", "weight"),
    (r"weight_([uv])$", r"\1"),
    (r"mask_regress\.mask_adjust_alpha", "adaption.gate"),
    (r"mask_regress\.(key|query)_affine", r"adaption.\1"),
    (r"mask_regress\.query_local", "adaption.local"),
    *((rf"mask_regress\.conv{index + 1}", f"object_masks.blocks.{index}") for index in range(3)),
    (r"mask_regress\.final\.2", "object_masks.to_mask"),
    (r"mask_regress", "object_masks"),
    (r"(conv|final)\.0", "norm"),
    (r"conv\.2", "conv"),
    (r"final\.2", "to_rgb"),
    (r"\bfc\b", "start"),
    (r"label_embedding\.weight", "classes"),
    *((rf"style_mapping\.{2 * index}", f"style.{index}") for index in range(3)),
    (r"\.b([12])\.", r".norm\1."),
    (r"alpha$", "gate"),
    (r"weight_proj", "gamma"),
    (r"bias_proj", "beta"),
    (r"batch_norm2d", "batch_norm"),
    (r"c_sc", "shortcut"),
    (r"noise_weight_seed", "strength"),
)
_BLOCK = re.compile(r"\bres\.?(\d)(?:\.model)?\b")  # `res2`, but `res.2.model` at 256 pixels


def import_checkpoint(checkpoint: StrPath, vocab: StrPath | None = None) -> Model:
    """Read one of the generator files that LAMA's authors publish.

    Args:
        checkpoint: the `.pth` file.
        vocab: sg2im's `vocab.json`, which a Visual Genome model needs for its class names.

    Returns:
        The model, on the CPU.
    """
    path = Path(checkpoint)
    theirs = _read(path)
    blocks = sorted({found[1] for key in theirs if (found := _BLOCK.search(key))})
    their_keys = {_renamed(key, blocks): key for key in theirs}
    weights = {
        ours: theirs[key].flatten() if ours.endswith(".strength") else theirs[key]
        for ours, key in their_keys.items()
    }
    settings = _settings(path, weights, len(blocks))
    rows = len(weights["classes"])
    with torch.device("meta"):
        expected = settings.build(rows).state_dict()
    faults = [
        *(
            f"{key} is unknown"
            for key in theirs
            if their_keys.get(ours := _renamed(key, blocks)) != key or ours not in expected
        ),
        *(f"nothing stands for {ours}" for ours in expected if ours not in weights),
        *(
            f"{their_keys[ours]} has shape {list(weights[ours].shape)}, not {list(tensor.shape)}"
            for ours, tensor in expected.items()
            if ours in weights and weights[ours].shape != tensor.shape
        ),
        *(f"{key} is not finite" for key, tensor in theirs.items() if not tensor.isfinite().all()),
    ]
    if faults:
        raise _refusal(path, "; ".join(faults[:3]) + (f"; and {len(faults) - 3} more" if faults[3:] else ""))

    ids = _class_ids(path, rows, None if vocab is None else Path(vocab))
    if rows != COCO_STUFF_ROWS:  # Visual Genome models expect an object of class 0 over the whole frame
        settings = settings.model_copy(update={"background": "object"})
        weights["background"] = weights["classes"][0].clone()
    weights["classes"] = weights["classes"][list(ids.values())]
    return Model(settings.restore(len(ids), weights), list(ids), ids)


def _read(path: Path) -> Mapping[str, Tensor]:
    if not path.is_file():
        raise BoxpaintError(f"{path}: no such file.")
    try:
        if _unpacked_bytes(path) > _MAX_BYTES:
            raise ValueError(f"it holds more than {_MAX_BYTES:,} bytes")
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # unpickling damaged bytes can raise anything
        cause = str(error) if isinstance(error, ValueError) else "it is damaged, or holds more than tensors"
        raise _refusal(path, cause) from error
    if not isinstance(stored, Mapping) or not all(
        isinstance(key, str) and isinstance(tensor, Tensor) for key, tensor in stored.items()
    ):
        raise _refusal(path, "it is not a plain state dict")
    return stored


def _unpacked_bytes(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _renamed(key: str, blocks: list[str]) -> str:
    key = _BLOCK.sub(lambda found: f"blocks.{blocks.index(found[1])}", key)
    for pattern, replacement in _RENAMES:
        key = re.sub(pattern, replacement, key)
    return key


def _settings(path: Path, weights: Mapping[str, Tensor], block_count: int) -> LamaSettings:
    if not {"classes", "norm.weight", "adaption.gate"} <= weights.keys() or weights["classes"].ndim != 2:
        raise _refusal(
            path,
            "it lacks a class table, an output layer or mask adaption, as a discriminator or LostGAN does",
        )
    width = weights["norm.weight"].numel()
    if block_count not in _SIDE_OF_BLOCK_COUNT or width not in range(GROUPS, 1025, GROUPS):
        raise _refusal(path, f"no published generator has {block_count} blocks and a width of {width}")
    side = _SIDE_OF_BLOCK_COUNT[block_count]
    return paper_generator(Size(side, side), width)


def _class_ids(path: Path, rows: int, vocab: Path | None) -> dict[str, int]:
    if vocab is None:
        if rows == COCO_STUFF_ROWS:
            return COCO_STUFF_IDS
        raise BoxpaintError(
            f"{path}: has {rows} class rows, so it is not a COCO-Stuff model. "
            "Name them with --vocab, the vocab.json that sg2im made for its training data."
        )
    names = read_vocabulary(vocab)
    if len(names) != rows:
        raise BoxpaintError(
            f"{vocab}: has {len(names)} names, and {path} has {rows} class rows. Use the model's own."
        )
    # Row 0 is `__image__`, and sg2im fills gaps in the ids with `NONE`.
    named = [(name, row) for row, name in enumerate(names) if row and name != "NONE"]
    if not named or len(dict(named)) < len(named):
        raise BoxpaintError(f"{vocab}: must name each class once.")
    return dict(named)


def _refusal(path: Path, cause: str) -> BoxpaintError:
    return BoxpaintError(f"{path}: is not one of the LAMA authors' generator files: {cause}.")
