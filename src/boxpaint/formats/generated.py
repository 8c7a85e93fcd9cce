"""Telling the folders that Boxpaint wrote from a user's own, so that they are never read as real data."""

from collections.abc import Set
from pathlib import Path

from boxpaint.runtime.files import write_whole

MARKER = ".boxpaint-output"

# A folder that has all the files of one row. The others also cover copies that lost their hidden files.
_SIGNS = (
    {MARKER},
    {"synthesis.json"},  # a synthetic dataset
    {"layouts.json", "sheet.png"},  # painted layouts
    {"config.json", "log.jsonl"},  # a run
)


def mark_generated(folder: Path) -> None:
    """Call this before the first picture is written, so that an interrupted folder is known too."""
    write_whole(folder / MARKER, b"Boxpaint made this folder. A dataset around it does not include it.\n")


def is_generated(names: Set[str]) -> bool:
    """Whether a folder whose entries have these names was written by Boxpaint."""
    return any(sign <= names for sign in _SIGNS)
