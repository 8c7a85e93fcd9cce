"""The pixel cache: a split's pictures decoded once, at the training size, into one memory-mapped file."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import platformdirs
from filelock import FileLock
from numpy.typing import NDArray
from PIL import Image

from boxpaint.data.images import DamagedPictureError, open_rgb, reading
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError
from boxpaint.runtime import terminal
from boxpaint.runtime.files import write_whole, written_aside
from boxpaint.size import Size

_DECODING_VERSION = 1  # raise it when the same file would decode to other pixels
_PICTURES_IN_FLIGHT = 128
_MOST_THREADS = 16
_MOST_NAMED = 10

Result = TypeVar("Result")


@dataclass(frozen=True)
class Pixels:
    array: NDArray[np.uint8]  # [P, H, W, 3], read-only
    key: str  # of the pictures' content, in order, and the size


def cache_folder() -> Path:
    return Path(os.environ.get("BOXPAINT_CACHE") or platformdirs.user_cache_dir("boxpaint")).expanduser()


def load_pixels(split: Split, size: Size) -> Pixels:
    folder = cache_folder() / "pixels"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BoxpaintError(
            f"{folder}: {error.strerror}. Set BOXPAINT_CACHE to a writable folder."
        ) from error
    key = _digest(f"{_content_digest(split.files, folder)} {size} {_DECODING_VERSION}".encode())
    file, shape = folder / f"{key}.rgb", (len(split), size.height, size.width, 3)
    length = int(np.prod(shape))
    with FileLock(folder / f"{key}.lock"):  # of several processes one decodes, and the others wait
        if not file.exists() or file.stat().st_size != length:
            _decode(split.files, size, file, length)
    return Pixels(np.memmap(file, np.uint8, "r", shape=shape), key)


def each_picture(
    title: str, work: Callable[[str], Result], files: Sequence[str]
) -> Iterator[Result | DamagedPictureError]:
    """The result of `work` for each file in order, or why it is damaged. Pillow and hashlib free the GIL."""

    def attempt(file: str) -> Result | DamagedPictureError:
        try:
            return work(file)
        except DamagedPictureError as error:
            return error

    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool, terminal.progress(title, len(files)) as bar:
        for start in range(0, len(files), _PICTURES_IN_FLIGHT):
            bar.update(start)
            yield from pool.map(attempt, files[start : start + _PICTURES_IN_FLIGHT])


def _content_digest(files: list[str], folder: Path) -> str:
    """Hashing reads every file, so the answer is remembered for as long as no file is touched."""
    stamps = hashlib.sha256()
    for file in files:
        with reading(file):
            stat = Path(file).stat()
        stamps.update(repr((file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode())
    memo = folder / f"{stamps.hexdigest()}.digest"
    if not memo.exists():
        digests = _whole(each_picture("Reading pictures", _file_digest, files))
        write_whole(memo, _digest(b"".join(digests)).encode())
    return memo.read_text()


def _file_digest(file: str) -> bytes:
    with reading(file):
        return hashlib.sha256(Path(file).read_bytes()).digest()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _decode(files: list[str], size: Size, target: Path, length: int) -> None:
    for abandoned in target.parent.glob(f".{target.name}.*"):  # by a process that was killed
        abandoned.unlink()
    if (free := shutil.disk_usage(target.parent).free) < length:
        raise BoxpaintError(
            f"{target.parent}: the decoded pictures need {length / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB "
            "are free. Empty this folder, or set BOXPAINT_CACHE to one on a larger disk."
        )

    def squashed(file: str) -> bytes:
        return open_rgb(file).resize(size, Image.Resampling.BILINEAR).tobytes()

    # Plain writes, because a full disk under a writable map is a SIGBUS.
    with written_aside(target) as aside, aside.open("wb") as out:
        out.writelines(_whole(each_picture("Decoding pictures", squashed, files)))


def _whole(results: Iterator[bytes | DamagedPictureError]) -> Iterator[bytes]:
    """Go on past a damaged picture, so that one error names them all."""
    damaged = []
    for result in results:
        if isinstance(result, DamagedPictureError):
            damaged.append(str(result))
        elif not damaged:
            yield result
    if len(damaged) > _MOST_NAMED:
        damaged[_MOST_NAMED:] = [
            f"{len(damaged) - _MOST_NAMED:,} more are damaged: `boxpaint check` lists them."
        ]
    if damaged:
        raise DamagedPictureError("\n".join(damaged))
