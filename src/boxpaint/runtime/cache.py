"""The cache folder. All that is in it can be made again."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

import platformdirs
from filelock import FileLock, Timeout

from boxpaint.errors import BoxpaintError
from boxpaint.runtime.files import WriteError

_ABANDONED_SECONDS = 86_400  # a file that is still half written after this long was left by a killed process


def cache_folder() -> Path:
    return Path(os.environ.get("BOXPAINT_CACHE") or platformdirs.user_cache_dir("boxpaint")).expanduser()


@contextmanager
def writing_cache(name: str) -> Iterator[Path]:
    """Yield a folder in the cache. If it cannot be written, the error says how to move the cache."""
    folder = cache_folder() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for partial in folder.glob(".*.partial"):
            with suppress(FileNotFoundError):
                if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                    partial.unlink()
        yield folder
    except (OSError, WriteError) as error:
        cause = error.__cause__ if isinstance(error, WriteError) else error
        raise BoxpaintError(
            f"{folder}: the cache cannot be written ({getattr(cause, 'strerror', None) or cause}). "
            "Set BOXPAINT_CACHE to a writable folder with free space."
        ) from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder on the disk, as /tmp may be in memory. Those of killed processes are cleared."""
    with ExitStack() as held:
        # The outer lock keeps a new folder from being seen before its owner has locked it.
        with writing_cache("scratch") as parent, FileLock(parent / ".lock"):
            for other in parent.glob("tmp*"):
                with suppress(Timeout, FileNotFoundError):
                    FileLock(other / ".lock").acquire(blocking=False).lock.release()
                    rmtree(other, ignore_errors=True)
            folder = Path(mkdtemp(dir=parent))
            held.callback(rmtree, folder, ignore_errors=True)
            held.enter_context(FileLock(folder / ".lock"))
        yield folder
