"""The model file: safetensors, with one JSON document in its header."""

import json
import zlib
from pathlib import Path
from typing import Annotated

import safetensors.torch
import torch
from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationError
from safetensors import SafetensorError, safe_open

from boxpaint.errors import BoxpaintError, explain
from boxpaint.inference import hub
from boxpaint.inference.card import Card
from boxpaint.layout import Layout
from boxpaint.models.base import FamilySettings, Generator
from boxpaint.registry import FAMILIES
from boxpaint.runtime.files import require_known_version
from boxpaint.settings import Settings

MODEL_NAME = "model.safetensors"
BUNDLED = Path(__file__).parents[1] / "bundled"
FORMAT_VERSION = 3
_HEADER_KEY = "boxpaint"  # a single key, as safetensors writes several in an order that varies


class Header(Settings):
    format_version: int = FORMAT_VERSION
    generator: Annotated[SerializeAsAny[FamilySettings], BeforeValidator(FAMILIES.parse)]
    classes: Annotated[list[str], Field(min_length=1)]
    class_ids: dict[str, int]
    examples: list[Layout] = Field(default_factory=list)
    held_out: list[str] | None = None
    yolo_names: list[str] = Field(default_factory=list)
    card: Card | None = None  # since version 3
    crc32: int | None = None  # of the weights; None in version 1


def find_model(path: Path) -> Path:
    """The file that MODEL stands for: one on the hub, itself, a run's model, or else a bundled model."""
    if hub.is_on_hub(path):
        return hub.download(path, MODEL_NAME)
    path = path.expanduser()
    file = path / MODEL_NAME if path.is_dir() else path
    bundled = {each.parent.name: each for each in BUNDLED.glob(f"*/{MODEL_NAME}")}
    if file.is_file():
        return file
    if str(path) in bundled and not path.exists():  # a folder of that name is the user's, even if empty
        return bundled[str(path)]
    raise BoxpaintError(
        f"{file}: no such file. MODEL is a model file, the folder of a training run, "
        f"hf://owner/name, or a bundled model ({', '.join(bundled)})."
    )


def model_bytes(header: Header, generator: Generator) -> bytes:
    weights = {name: tensor.cpu().contiguous() for name, tensor in generator.state_dict().items()}
    # Leaving None out is safe only where it is the default, as it is throughout a layout.
    document = header.model_dump(mode="json", exclude_none=True) | {"crc32": _crc32(weights)}
    if header.card is None:  # then the bytes stay as they were, and runs know a --from model by its bytes
        document["format_version"] = 2
    document["generator"] = header.generator.model_dump(mode="json")
    return safetensors.torch.save(weights, {_HEADER_KEY: json.dumps(document, separators=(",", ":"))})


def read_model(path: Path) -> tuple[Header, Generator]:
    try:
        with safe_open(path, "pt") as file:
            document = json.loads((file.metadata() or {})[_HEADER_KEY])
            require_known_version(path, document["format_version"], FORMAT_VERSION)
            if (family := document["generator"].get("family", "lama")) not in FAMILIES:
                raise BoxpaintError(
                    f"{path}: is of the family {family!r}, and this Boxpaint has {', '.join(FAMILIES)}. "
                    "Upgrade Boxpaint, or first import the code that registers that family."
                )
            header = Header.model_validate(document)
            # Copies, so that the model outlives changes to its file.
            weights = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except ValidationError as error:
        raise BoxpaintError(f"{path}: the model's header is damaged ({explain(error)}).") from error
    except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise BoxpaintError(
            f"{path}: is not a Boxpaint model, or is cut short. Give a run's folder or its {MODEL_NAME}."
        ) from error
    try:
        generator = header.generator.restore(len(header.classes), weights)
    except (RuntimeError, KeyError, TypeError) as error:
        raise BoxpaintError(f"{path}: the weights do not fit the header: the file is damaged.") from error
    faults = [f"{name} is not finite" for name, tensor in weights.items() if not tensor.isfinite().all()]
    if header.crc32 not in (None, _crc32(weights)):
        faults.append("its weights do not match their checksum")
    if faults:
        raise BoxpaintError(
            f"{path}: is damaged: {faults[0]}. Copy the file again, or repeat the command that trained it, "
            "which rebuilds it from the run's state."
        )
    return header, generator


def _crc32(weights: dict[str, torch.Tensor]) -> int:
    checksum = 0
    for name in sorted(weights):
        checksum = zlib.crc32(weights[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return checksum
