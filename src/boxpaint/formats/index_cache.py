"""The index cache: what was read from a dataset's files, kept for as long as none of them changes."""

import hashlib
import os
import time
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxpaint.errors import BoxpaintError
from boxpaint.runtime.cache import cache_folder
from boxpaint.runtime.files import written_aside

Arrays = dict[str, NDArray[Any]]

FEWEST_FILES, FEWEST_BYTES = 1_000, 2**20  # less than both is read afresh
# File systems round times by up to two seconds, so a second edit that soon could go unnoticed.
SETTLING_NANOSECONDS = 2 * 10**9

# The readers' own source counts among the files, so that an upgrade reads everything again.
_SOURCE = sorted(
    str(f) for name in ("data", "formats") for f in Path(__file__).parents[1].glob(f"{name}/*.py")
)


def cached(kind: str, files: Sequence[str], compute: Callable[[], Arrays]) -> Arrays:
    """The result of `compute`, which must depend on `kind` and on the content of `files` alone.

    An edit shows in a file's length or times. A damaged or unwritable cache only costs time.
    """
    try:
        stats = map(os.stat, [*files, *_SOURCE])
        stamps = np.array([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats], np.int64)
    except (OSError, OverflowError):
        return compute()
    if len(files) < FEWEST_FILES and stamps[:, 0].sum() < FEWEST_BYTES:
        return compute()
    name = hashlib.sha256(os.fsencode("\0".join([kind, *files]))).hexdigest()[:32]
    file = cache_folder() / "index" / f"{name}.npz"
    with suppress(OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile), np.load(file) as stored:
        if np.array_equal(stored["stamps"], stamps):
            return {key: stored[key] for key in stored if key != "stamps"}
    is_settled = np.abs(time.time_ns() - stamps[:, 1:]).min() >= SETTLING_NANOSECONDS
    arrays = compute()
    if is_settled:
        with (
            suppress(OSError, BoxpaintError),
            written_aside(file, sync=False) as aside,
            aside.open("wb") as out,
        ):
            np.savez(out, allow_pickle=False, stamps=stamps, **arrays)
    return arrays
