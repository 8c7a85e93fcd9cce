"""The pixel cache: a split's pictures decoded once, at the training size, into one memory-mapped file."""

import hashlib
import math
import os
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from boxpaint.data.images import DamagedPictureError, open_rgb, reading
from boxpaint.data.split import Split
from boxpaint.data.transforms import Transform
from boxpaint.errors import BoxpaintError
from boxpaint.runtime import terminal
from boxpaint.runtime.cache import writing_cache
from boxpaint.runtime.files import remove_partial_files, write_whole, written_aside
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


def load_pixels(split: Split, size: Size) -> Pixels:
    """The split's pictures, all squashed to `size`."""
    file, key = _cached(split, [size] * len(split))
    return Pixels(np.memmap(file, np.uint8, "r", shape=(len(split), size.height, size.width, 3)), key)


def load_pictures(split: Split, sizes: Sequence[Size]) -> tuple[list[NDArray[np.uint8]], str]:
    """The split's pictures, each [H, W, 3] at its own size and read-only, and a key as in `Pixels`."""
    file, key = _cached(split, sizes)
    ends = np.cumsum([3 * math.prod(size) for size in sizes])
    rows = np.split(np.asarray(np.memmap(file, np.uint8, "r")), ends[:-1])
    return [row.reshape(size.height, size.width, 3) for row, size in zip(rows, sizes, strict=True)], key


def _cached(split: Split, sizes: Sequence[Size]) -> tuple[Path, str]:
    """The file of the pictures end to end, and their key. They are decoded again if it is damaged."""
    content = _digest(b"".join(file_digests(split.files)))
    shapes = sizes[0] if len(set(sizes)) == 1 else " ".join(map(str, sizes))
    key = _digest(f"{content} {shapes} {_DECODING_VERSION}".encode())
    # Stored runs know their data by `key`, so only the file's name takes in the scale of deep pictures.
    name = key if split.levels is None else _digest(f"{key} {split.levels}".encode())
    # Of several processes one decodes, and the others wait.
    with writing_cache("pixels") as folder, FileLock(folder / f"{name}.lock"):
        file, checksum = folder / f"{name}.rgb", folder / f"{name}.crc32"
        if not (file.exists() and checksum.exists() and checksum.read_bytes() == _checksum(file)):
            _decode(split, sizes, file)
            write_whole(checksum, _checksum(file))
    return file, key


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


def file_digests(files: Sequence[str]) -> list[bytes]:
    """The SHA-256 of each file. That reads them all, so it is remembered for as long as none is touched."""
    stamps = hashlib.sha256()
    for file in files:
        with reading(file):
            stat = os.stat(file)  # noqa: PTH116
        stamps.update(repr((file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode())
    with writing_cache("pixels") as folder:
        memo = folder / f"{stamps.hexdigest()}.digest"  # the digests, after a digest of them all
        stored = memo.read_bytes() if memo.exists() else b""
        check, joined = stored[:32], stored[32:]
        if check != hashlib.sha256(joined).digest():
            joined = b"".join(_whole(each_picture("Reading pictures", _file_digest, files)))
            write_whole(memo, hashlib.sha256(joined).digest() + joined)
    return [joined[start : start + 32] for start in range(0, len(joined), 32)]


def _checksum(file: Path) -> bytes:
    checksum = 0
    with file.open("rb") as content:
        while block := content.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x} {file.stat().st_size}".encode()


def _file_digest(file: str) -> bytes:
    with reading(file):
        return hashlib.sha256(Path(file).read_bytes()).digest()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _decode(split: Split, sizes: Sequence[Size], target: Path) -> None:
    length, size_of = 3 * sum(map(math.prod, sizes)), dict(zip(split.files, sizes, strict=True))
    target.unlink(missing_ok=True)
    remove_partial_files(target.parent, target.name)
    if (free := shutil.disk_usage(target.parent).free) < length:
        raise BoxpaintError(
            f"{target.parent}: the decoded pictures need {length / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB "
            "are free. Empty this folder, or set BOXPAINT_CACHE to one on a larger disk."
        )

    def squashed(file: str) -> bytes:
        return Transform(size_of[file]).picture(open_rgb(file, split.levels)).tobytes()

    # Plain writes, because a full disk under a writable map is a SIGBUS.
    with written_aside(target) as aside, aside.open("wb") as out:
        out.writelines(_whole(each_picture("Decoding pictures", squashed, split.files)))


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
