"""The error that users can act on, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class BoxpaintError(Exception):
    """A problem that the user can fix. The message names the file, the cause and the fix."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not a known `kind`, and list the nearest names."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=5, cutoff=0)
    listed = ", ".join(repr(by_folded[folded]) for folded in nearest) or "none"
    return f"unknown {kind} {name!r}. Nearest names: {listed}."


def explain(error: "ValidationError") -> str:
    """The first few faults that pydantic found, each as `objects[2].box: cause`."""
    faults = []
    for fault in error.errors()[:3]:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
        cause = fault["msg"].removeprefix("Value error, ")
        faults.append(f"{place.lstrip('.')}: {cause}" if place else cause)
    return "; ".join(faults)
