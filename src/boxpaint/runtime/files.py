"""Writing files so that a crash or a full disk never spoils what was there."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from boxpaint.errors import BoxpaintError

StrPath = str | os.PathLike[str]


class WriteError(BoxpaintError):
    """A file could not be written, as on a full disk."""


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Name the file, which the system's own error for a full disk does not."""
    try:
        yield
    except OSError as error:
        hint = " Free some space, and run the same command again." * (error.errno == errno.ENOSPC)
        raise WriteError(f"{path}: could not be written: {error.strerror or error}.{hint}") from error


@contextmanager
def written_aside(path: Path, sync: bool = True) -> Iterator[Path]:
    """An atomic write: yield a neighbouring path to write, which replaces `path` once it is whole.

    `sync` first waits for the disk, which a file needs if it replaces one that cannot be made again.
    """
    aside = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield aside
            if sync:
                with aside.open("rb+") as written:
                    os.fsync(written.fileno())
            aside.replace(path)
    finally:
        with suppress(OSError):
            aside.unlink()


def remove_partial_files(folder: Path, name: str = "*") -> None:
    """Clear what killed processes left of their atomic writes. Hold the lock that those writers take."""
    for leftover in folder.rglob(f".{name}.[0-9]*.partial"):
        leftover.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with written_aside(path) as aside:
        aside.write_bytes(content)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only process that writes in `folder`, and clear what a killed one left half written."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise BoxpaintError(f"{folder}: another process is writing here. Wait for it, or stop it.") from error
    with held:
        remove_partial_files(folder)
        yield


def require_unused_folder(folder: Path, hint: str = "Choose another --out.") -> None:
    """Refuse an output folder in which writing could replace the user's files."""
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise BoxpaintError(f"{folder}: already exists and is not an empty folder. {hint}")


def require_known_version(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise BoxpaintError(
            f"{path}: has format version {version}, and this Boxpaint reads up to {newest}. Upgrade Boxpaint."
        )


def require_new_file(path: Path) -> None:
    if path.exists():
        raise BoxpaintError(f"{path}: already exists. Choose another --out.")
