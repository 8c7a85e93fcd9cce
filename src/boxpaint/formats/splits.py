"""Telling a split from the name of a file or a folder."""

import re

SPLITS = ("train", "val", "test")

_SPLIT_OF_WORD = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "minival"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_FILLERS = {"annotations", "data", "dataset", "dev", "images", "imgs", "labels", "set", "split", "xml"}


def split_of_file(stem: str) -> str:
    """`instances_val2017` is "val". A name with no split in it, or with two, gives ""."""
    named = {_SPLIT_OF_WORD[word] for word in _words(stem) if word in _SPLIT_OF_WORD}
    return named.pop() if len(named) == 1 else ""


def split_of_folders(names: tuple[str, ...]) -> str:
    """The split of the innermost folder that ends in one: `obj_train_data` does, `test_tubes` does not."""
    for name in reversed(names):
        words = [word for word in _words(name) if word not in _FILLERS]
        if words and words[-1] in _SPLIT_OF_WORD:
            return split_of_file(name)
    return ""


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
