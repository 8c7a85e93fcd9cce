"""The cache folder. All that is in it can be made again."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from boxpaint.errors import BoxpaintError
from boxpaint.runtime.files import WriteError


def cache_folder() -> Path:
    return Path(os.environ.get("BOXPAINT_CACHE") or platformdirs.user_cache_dir("boxpaint")).expanduser()


@contextmanager
def writing_cache(name: str) -> Iterator[Path]:
    """Yield a folder in the cache. If it cannot be written, the error says how to move the cache."""
    folder = cache_folder() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
    except (OSError, WriteError) as error:
        cause = error.__cause__ if isinstance(error, WriteError) else error
        raise BoxpaintError(
            f"{folder}: the cache cannot be written ({getattr(cause, 'strerror', None) or cause}). "
            "Set BOXPAINT_CACHE to a writable folder with free space."
        ) from error
