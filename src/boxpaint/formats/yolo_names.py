"""The class names of a YOLO dataset, from `data.yaml`, `classes.txt` or darknet's `*.names`."""

import os
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, class_name
from boxpaint.formats.parsing import read_lines, read_yaml
from boxpaint.formats.signatures import by_folder
from boxpaint.formats.tree import Tree, folders_below

NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")

Configs = Mapping[Path, dict[str, Any]]  # the content of each YAML file
Names = dict[int, str]


def read_config(file: Path) -> dict[str, Any]:
    config = read_yaml(file)
    if not isinstance(config, dict) or not isinstance(config.get("names"), list | dict):
        raise BoxpaintError(f"{file}: `names` must be a list of class names, or a map from number to name.")
    return config


def names_by_folder(labels: Labels, configs: Configs, tree: Tree) -> dict[str, Names]:
    """The names that hold in each folder of label files: the nearest. Empty if the dataset gives none."""
    folders, sources = by_folder(labels.sources), set(labels.sources)
    lists = [file for file in _name_lists(tree) if str(file) not in sources]
    if configs:  # they overrule the lists, unless each folder has its own, as labelImg leaves them
        lists = [file for file in lists if str(file.parent) in folders]
        lists = lists if len(lists) > 1 else []
    given = {file: names for file in lists if (names := _read_list(file))}
    if configs and all(_agree(*pair) for pair in pairwise(sorted(given.values(), key=len))):
        given = {}
    given |= {file: _config_names(file, config) for file, config in configs.items()}
    return {folder: _nearest(Path(folder), given) for folder in folders} if given else {}


def _nearest(folder: Path, given: dict[Path, Names]) -> Names:
    """Those of the closest folder at or above `folder`; else of the files that share most of its path."""

    def distance(file: Path) -> tuple[bool, int]:
        return not folder.is_relative_to(file.parent), len(folders_below(file.parent, folder))

    least = min(map(distance, given))
    files = sorted((file for file in given if distance(file) == least), key=lambda file: len(given[file]))
    for first, second in pairwise(files):
        if not _agree(given[first], given[second]):
            advice = (
                "Give the right one as DATA" if first.suffix in (".yaml", ".yml") else "Remove the wrong one"
            )
            raise BoxpaintError(f"{first} and {second} name the classes differently. {advice}.")
    return given[files[-1]]


def _agree(shorter: Names, longer: Names) -> bool:
    return shorter.items() <= longer.items()


def _config_names(file: Path, config: dict[str, Any]) -> Names:
    names = config["names"]
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if not all(str(key).isdecimal() and isinstance(name, str) for key, name in pairs):
        raise BoxpaintError(f"{file}: each entry of `names` must be a name, or `number: name`.")
    return {int(key): class_name(name, file) for key, name in pairs}


def _read_list(file: Path) -> Names:
    lines = read_lines(file)
    if lines and lines[-1][0] != len(lines):
        raise BoxpaintError(f"{file}: a blank line makes the class numbers uncertain. Remove or name it.")
    return {line - 1: class_name(name, file) for line, name in lines}


def _name_lists(tree: Tree) -> list[Path]:
    if tree.is_one_file and tree.path.suffix == ".names":
        return [tree.path]
    files = tree.all_files(".names", ".labels", ".txt")
    found = [f for f in files if f.endswith(".names") or f.rpartition(os.sep)[2].lower() in NAME_LISTS]
    if found or tree.root.name != "labels":
        return list(map(Path, found))
    return [*tree.root.parent.glob("classes.txt"), *tree.root.parent.glob("*.names")]
