"""Telling a split from the name of a file or a folder."""

import re
from functools import lru_cache
from pathlib import Path

SPLITS = ("train", "val", "test")

_SPLIT_OF_WORD = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("val", "vali", "valid", "validate", "validating", "validation", "minival"), "val"),
    **dict.fromkeys(("test", "testing", "tst"), "test"),
}
# These count only in a name that has none of the above: `test-dev` is "test".
_SPLIT_OF_VAGUE_WORD = {"dev": "val", "eval": "val", "evaluation": "val", "holdout": "test"}
# What may follow the split in a folder's name.
_FILLER = "(?:ann(?:otation)?|data(?:set)?|file|image|img|json|label|photo|pic(?:ture)?|set|split|txt|xml)s?"


@lru_cache(maxsize=1024)
def split_of_file(stem: str) -> str:
    """`instances_val2017` is "val". A name with no split in it, or with two, gives ""."""
    for table in (_SPLIT_OF_WORD, _SPLIT_OF_VAGUE_WORD):
        if named := {table[word] for word in _words(stem) if word in table}:
            return named.pop() if len(named) == 1 else ""
    return ""


def split_of_folders(names: tuple[str, ...]) -> str:
    """The split of the innermost folder that ends in one: `obj_train_data` does, `test_tubes` does not."""
    for name in reversed(names):
        words = _words(name)
        if words and (words[-1] in _SPLIT_OF_WORD or words[-1] in _SPLIT_OF_VAGUE_WORD):
            return split_of_file(name)
    return ""


def split_folder(folder: Path, split: str) -> Path:
    """In a dataset that Boxpaint writes, the training split is the folder itself."""
    return folder if split == "train" else folder / split


def _words(name: str) -> list[str]:
    """Without fillers, also where they are joined on, as in `trainset`."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return [word for word in (re.sub(f"{_FILLER}$", "", word.lower()) for word in words) if word]
