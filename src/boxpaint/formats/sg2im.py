"""Visual Genome as sg2im's preprocessing leaves it: `vocab.json` beside an `.h5` file a split."""

from pathlib import Path

import msgspec
import numpy as np

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, class_name, concatenate
from boxpaint.formats.notes import Notes
from boxpaint.formats.parsing import read_json
from boxpaint.formats.signatures import signature
from boxpaint.formats.splits import split_of_file
from boxpaint.formats.tree import Tree
from boxpaint.runtime.extras import import_extra

SIGNATURES = {
    ".json": signature(rb'"(?:object|attribute|pred)_(?:name_to_idx|idx_to_name)"'),
    ".h5": signature(rb"HDF"),
}


class _Vocabulary(msgspec.Struct):
    object_idx_to_name: list[str]


def is_named_so(file: Path) -> bool:
    """Whether a file is the vocabulary or a split of a folder that has both."""
    splits = _split_files(file.parent) if file.suffix == ".h5" or file.name == "vocab.json" else []
    return (
        bool(splits)
        and (file in splits or file.name == "vocab.json")
        and file.with_name("vocab.json").is_file()
    )


def find(tree: Tree) -> list[Path]:
    """The `.h5` files: DATA itself, those beside it if it is the vocabulary, or those under it."""
    files = _split_files(tree.root) if tree.path.name == "vocab.json" else map(Path, tree.files(".h5"))
    return list(filter(is_named_so, files))


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    return concatenate([_read_file(file) for file in find(tree)])


def _split_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("[!.]*.h5")) if split_of_file(file.stem)]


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
