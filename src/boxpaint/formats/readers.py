"""The formats that datasets can be read from, and telling which one a dataset is in."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from boxpaint.errors import BoxpaintError
from boxpaint.formats import (
    box_csv,
    coco,
    createml,
    cvat,
    dota,
    imagefolder,
    kitti,
    label_studio,
    labelme,
    sg2im,
    via,
    visual_genome,
    voc,
    yolo,
)
from boxpaint.formats.labels import Labels
from boxpaint.formats.notes import Notes
from boxpaint.formats.signatures import Signature, by_folder, ends_of
from boxpaint.formats.tree import Tree

_ENOUGH_SEEN = 50  # after so many files that each label a picture, the rest of the folder is not opened


@dataclass(frozen=True)
class Reader:
    signatures: Mapping[str, Signature]  # by suffix
    read: Callable[[list[Path], Tree, Notes], Labels]
    # Such files pair with pictures by stem, and a picture without one has no objects.
    has_file_a_picture: bool = False
    is_named_so: Callable[[Path], bool] = bool  # for a format whose files have fixed names


# A file is in the first format whose signature it has.
READERS = {
    "Visual Genome": Reader(
        visual_genome.SIGNATURES, visual_genome.read, is_named_so=visual_genome.is_named_so
    ),
    "sg2im": Reader(sg2im.SIGNATURES, sg2im.read, is_named_so=sg2im.is_named_so),
    "VIA": Reader(via.SIGNATURES, via.read),
    "Label Studio": Reader(label_studio.SIGNATURES, label_studio.read),
    "CreateML": Reader(createml.SIGNATURES, createml.read),
    "Hugging Face": Reader(imagefolder.SIGNATURES, imagefolder.read),
    "LabelMe": Reader(labelme.SIGNATURES, labelme.read, has_file_a_picture=True),
    "COCO": Reader(coco.SIGNATURES, coco.read),
    "CVAT XML": Reader(cvat.SIGNATURES, cvat.read),
    "Pascal VOC": Reader(voc.SIGNATURES, voc.read, has_file_a_picture=True),
    "KITTI": Reader(kitti.SIGNATURES, kitti.read, has_file_a_picture=True),
    "DOTA": Reader(dota.SIGNATURES, dota.read, has_file_a_picture=True),
    "YOLO": Reader(yolo.SIGNATURES, yolo.read, has_file_a_picture=True),
    "CSV": Reader(box_csv.SIGNATURES, box_csv.read),
}


def label_files(tree: Tree) -> dict[str, list[Path]]:
    """The files of each format that DATA holds."""
    found: dict[str, list[str]] = defaultdict(list)
    for suffix in dict.fromkeys(suffix for reader in READERS.values() for suffix in reader.signatures):
        for files in by_folder(tree.files(suffix)).values():
            for name, own in _by_format(files, suffix).items():
                found[name] += own
    return {name: list(map(Path, sorted(found[name]))) for name in READERS if name in found}


def recognise(tree: Tree, notes: Notes) -> tuple[str, list[Path]]:
    """The name of the dataset's one format, and its files."""
    found = label_files(tree)
    if not found and tree.files(".csv", ".tsv") and tree.is_one_file:
        return "CSV", [tree.path]  # its reader says which columns are missing
    if not found:
        raise BoxpaintError(_nothing_found(tree))
    if len(found) > 1:
        found = {
            name: files for name, files in found.items() if _labels_a_picture(name, files, tree)
        } or found
    if len(found) == 2 and "CSV" in found:
        # One is usually a conversion of the other, and a conversion to CSV is often where splits are made.
        (other,) = found.keys() - {"CSV"}
        has_splits = _states_splits("CSV", found["CSV"], tree) and not _states_splits(
            other, found[other], tree
        )
        unused = other if has_splits else "CSV"
        files = found.pop(unused)
        notes.add(f"files in a second format, {unused}, passed over", files[0], len(files))
    if len(found) > 1:
        listed = "".join(f"\n  {name}: {_way_to_choose(name, found, tree)}" for name in sorted(found))
        raise BoxpaintError(f"{tree.path}: holds labels in several formats. Choose one:{listed}")
    return found.popitem()


def _by_format(files: list[str], suffix: str) -> dict[str, list[str]]:
    """Sort the files of one folder that have one suffix."""
    readers = {name: reader for name, reader in READERS.items() if suffix in reader.signatures}
    found: dict[str, list[str]] = defaultdict(list)
    for at, file in enumerate(files):
        ends = ends_of(file)
        matching = (n for n, r in readers.items() if r.signatures[suffix](ends) and r.is_named_so(Path(file)))
        found[name := next(matching, "")].append(file)
        if name and readers[name].has_file_a_picture and len(found[name]) == _ENOUGH_SEEN:
            found[name] += files[at + 1 :]
            break
    # Among files that each label a picture, one without the signature is empty, damaged or a stray.
    unknown = found.pop("", [])
    if each := [name for name in found if readers[name].has_file_a_picture]:
        found[max(each, key=lambda name: len(found[name]))] += unknown
    return found


def _labels_a_picture(name: str, files: list[Path], tree: Tree) -> bool:
    """A log with a row of numbers, or a YAML file with `names`, does not make a second dataset."""
    return not READERS[name].has_file_a_picture or any(tree.pictures.pictures_named(f.name) for f in files)


def _states_splits(name: str, files: list[Path], tree: Tree) -> bool:
    if len(set(map(tree.split_of_file, files)) - {""}) > 1:
        return True
    if name == "CSV":
        return any(map(box_csv.has_split_column, files))
    return any(map(tree.named, ("val.txt", "test.txt")))


def _way_to_choose(name: str, found: dict[str, list[Path]], tree: Tree) -> str:
    files, others = found[name], [file for other in found if other != name for file in found[other]]
    configs = [file for file in files if file.suffix.lower() in (".yaml", ".yml")]
    target = configs[0] if len(configs) == 1 else Path(os.path.commonpath(files))
    if any(other.is_relative_to(target) for other in others):
        return f"for {files[0]} and {len(files) - 1:,} more, move the other formats' files out of the folder"
    is_apart = Tree(target).pictures.root != tree.pictures.root
    return f"give {target} as DATA" + (f", with --images {tree.pictures.root}" if is_apart else "")


def _nothing_found(tree: Tree) -> str:
    advice = "Give the folder or the zip file of an export, or its annotation file."
    if tables := tree.files(".csv", ".tsv"):
        advice = f"If {tables[0]} holds the boxes, give it as DATA to see which columns it lacks."
    elif workbooks := tree.files(".xlsx", ".xls", ".ods"):
        advice = f"If {workbooks[0]} holds the boxes, save it as CSV UTF-8."
    elif archives := tree.files(".zip"):
        advice = f"If {archives[0]} is the export, give it as DATA."
    elif archives := tree.files(".tar", ".gz", ".tgz", ".rar", ".7z"):
        advice = f"If {archives[0]} is the export, unpack it first."
    elif tree.generated:
        advice = f"Boxpaint generated {tree.generated[0]}, so it is read only if it is itself given as DATA."
    return f"{tree.path}: holds no labels in a known format ({', '.join(sorted(READERS))}). {advice}"
