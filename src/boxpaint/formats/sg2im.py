"""Visual Genome as sg2im's preprocessing leaves it: `vocab.json` beside an `.h5` file a split."""

import re
from pathlib import Path

import msgspec
import numpy as np

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, class_name, concatenate
from boxpaint.formats.notes import Notes
from boxpaint.formats.parsing import read_json
from boxpaint.formats.splits import split_of_file
from boxpaint.formats.tree import Tree, holds
from boxpaint.runtime.extras import import_extra

_SIGNATURE = re.compile(rb'"(?:object|attribute|pred)_(?:name_to_idx|idx_to_name)"')


class _Vocabulary(msgspec.Struct):
    object_idx_to_name: list[str]


def find(tree: Tree) -> list[Path]:
    """The `.h5` files: those beside DATA if it is the vocabulary."""
    is_vocabulary = tree.is_one_file and tree.path.name == "vocab.json"
    files = sorted(tree.root.glob("[!.]*.h5")) if is_vocabulary else tree.files(".h5")
    files = [file for file in files if (tree.is_one_file and not is_vocabulary) or split_of_file(file.stem)]
    vocabularies = {file: file.with_name("vocab.json") for file in files}
    return [file for file, beside in vocabularies.items() if beside.is_file() and holds(beside, _SIGNATURE)]


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    return concatenate([_read_file(file) for file in files])


def read_vocabulary(file: Path) -> list[str]:
    """Class names by id. The first, `__image__`, stands for the whole frame and has no boxes."""
    names = read_json(file, _Vocabulary, "an sg2im vocabulary").object_idx_to_name
    return [class_name(name, file) for name in names]


def _read_file(file: Path) -> Labels:
    h5py = import_extra("h5py", "sg2im")
    names = read_vocabulary(file.with_name("vocab.json"))
    try:
        with h5py.File(file, "r", locking=False) as arrays:
            pictures = list(arrays["image_paths"].asstr()[:])
            labels = arrays["object_names"][:].astype(np.intp)  # [P, most objects], padded with -1
            owners, slots = np.nonzero(np.arange(labels.shape[1]) < arrays["objects_per_image"][:][:, None])
            labels, boxes = labels[owners, slots], arrays["object_boxes"][:][owners, slots].astype(float)
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise BoxpaintError(f"{file}: is not as sg2im writes it ({error}). Preprocess it again.") from error
    if ((labels < 0) | (labels >= len(names))).any():
        raise BoxpaintError(f"{file}: has classes that vocab.json lacks. Use the vocab.json made with it.")
    boxes[:, 2:] += boxes[:, :2]
    count, ids = len(pictures), {name: number for number, name in enumerate(names)}
    sources, splits = [str(file)] * count, [split_of_file(file.stem)] * count
    return Labels(pictures, sources, splits, np.zeros((count, 2)), owners, boxes, labels, names, ids)
