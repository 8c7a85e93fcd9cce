"""The classes of a dataset: those that the user chooses, under the names that the user gives them."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.formats.labels import Labels, class_name
from boxpaint.formats.notes import Notes

Names = str | Iterable[str]  # each a class's name, or several with commas between them
Renames = Mapping[str, str] | Names  # old name to new, or texts such as "cat,dog=pet"


class ClassChoice(NamedTuple):
    keep: Names | None
    drop: Names | None
    rename: Renames | None


def with_chosen_classes(labels: Labels, choice: ClassChoice, notes: Notes) -> Labels:
    """Drop boxes by their class, then rename the rest. Classes that get one name are merged."""
    if not any(choice):
        return labels
    keep, drop, rename = choice
    known = list(dict.fromkeys([*labels.classes, *labels.class_ids]))
    new_names: dict[str, str] = {}
    for olds, new in _pairs(rename or {}):
        for old in _existing(olds, known, "--rename"):
            if new_names.setdefault(old, class_name(new, "--rename")) != class_name(new, "--rename"):
                raise BoxpaintError(f"--rename: {old!r} is given two new names. Give it one.")

    def named(names: Names, option: str) -> set[str]:
        """A new name stands for all the classes that get it."""
        given = _existing(names, [*known, *new_names.values()], option)
        return {name for name in known if name in given or new_names.get(name) in given}

    kept = (named(keep, "--keep") if keep else set(known)) - named(drop or (), "--drop")
    is_kept = np.array([name in kept for name in labels.classes], bool)[labels.labels]
    if not is_kept.any():
        raise BoxpaintError(
            f"{labels.sources[0]}: --keep and --drop leave no boxes. Keep a class that has some."
        )
    notes.add_each("boxes of classes not chosen, dropped", labels.pictures, labels.owners[~is_kept])

    # A class that is merged into keeps its id. A new name takes the lowest id of those that get it.
    ids = {name: number for name, number in labels.class_ids.items() if name not in new_names}
    for old in sorted(new_names.keys() & labels.class_ids.keys(), key=labels.class_ids.__getitem__):
        ids[old if new_names[old] in ids and old not in ids else new_names[old]] = labels.class_ids[old]
    renamed = labels.with_boxes(is_kept).with_class_names([new_names.get(n, n) for n in labels.classes])
    return replace(renamed, class_ids=ids)


def with_used_classes(labels: Labels, notes: Notes, note_unused: bool) -> Labels:
    """Only the classes that have boxes: in the order of their ids if all have one, else of their names."""
    used = [labels.classes[index] for index in np.flatnonzero(np.bincount(labels.labels))]
    for name in sorted({*labels.classes, *labels.class_ids}.difference(used)):
        notes.add("classes without boxes, left out", repr(name), note_unused)
    first_spelling: dict[str, str] = {}
    for name in used:
        if (first := first_spelling.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)) != name:
            notes.add(
                "classes whose names differ only in case or width, kept apart",
                f'{first!r} and {name!r}, which --rename "{name}={first}" merges',
            )
    ids = labels.class_ids if all(name in labels.class_ids for name in used) else {}
    classes = sorted(used, key=lambda name: (ids.get(name, 0), name))
    index = {name: at for at, name in enumerate(classes)}
    renumbered = np.array([index.get(name, -1) for name in labels.classes], np.intp)[labels.labels]
    return replace(labels, labels=renumbered, classes=classes, class_ids={n: ids[n] for n in classes if ids})


def _pairs(rename: Renames) -> Iterable[tuple[str, str]]:
    if isinstance(rename, Mapping):
        return rename.items()
    texts = [rename] if isinstance(rename, str) else list(rename)
    if odd := [text for text in texts if "=" not in text]:
        raise BoxpaintError(f"--rename {odd[0]}: give OLD=NEW, or A,B=NEW to merge classes.")
    return [text.rpartition("=")[::2] for text in texts]


def _existing(names: Names, known: list[str], option: str) -> list[str]:
    """The classes that are named. A comma separates two names, unless a class has it in its own."""
    found = []
    for text in [names] if isinstance(names, str) else map(str, names):
        parts = [text] if class_name(text, option) in known else text.split(",")
        found += [class_name(part, option) for part in parts if part.strip()]
    if unknown := [name for name in found if name not in known]:
        raise BoxpaintError(f"{option}: {unknown_name('class', unknown[0], known)}")
    return found
