"""A dataset as a zip file, which is unpacked once, into the cache."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from boxpaint.errors import BoxpaintError
from boxpaint.runtime.cache import writing_cache
from boxpaint.runtime.terminal import progress

MAX_UNPACKED_BYTES = 64 * 2**30
MAX_MEMBERS = 2_000_000


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Yield the folder in the cache that holds a zip file's content, or any other path as it is."""
    if path.suffix.lower() != ".zip" or not path.is_file():
        yield path
        return
    folder = _in_cache(path)
    try:
        yield folder
    except BoxpaintError as error:
        if str(folder) not in str(error):
            raise
        raise BoxpaintError(
            f"{error}\nThat is a copy of what {path} holds. To change it, unpack the zip and give the folder."
        ) from error


def _in_cache(path: Path) -> Path:
    try:
        with _opened(path) as archive:
            members = archive.infolist()
            _require_within_limits(path, members)
            listing = repr([(each.filename, each.file_size, each.CRC) for each in members])
            digest = hashlib.sha256(listing.encode()).hexdigest()[:16]
            with writing_cache("archives") as cache, FileLock(cache / f"{digest}.lock"):
                folder = cache / digest / path.stem
                if not _is_whole(folder, members):
                    _unpack(archive, path, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError) as error:
        raise BoxpaintError(f"{path}: is not a whole zip file ({error}). Download it again.") from error
    except (NotImplementedError, RuntimeError) as error:  # a password, or a rare compression method
        raise BoxpaintError(f"{path}: cannot be unpacked here. Unpack it, and give the folder.") from error
    inside = [each for each in folder.glob("[!.]*") if each.name != "__MACOSX"]
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _opened(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")  # macOS writes UTF-8 without saying so
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


def _require_within_limits(path: Path, members: list[zipfile.ZipInfo]) -> None:
    """The stated lengths can be trusted, because `zipfile` never unpacks more than they say."""
    length = sum(each.file_size for each in members)
    if length > MAX_UNPACKED_BYTES or len(members) > MAX_MEMBERS:
        raise BoxpaintError(
            f"{path}: unpacks to {length:,} bytes in {len(members):,} files, and the limits are "
            f"{MAX_UNPACKED_BYTES:,} and {MAX_MEMBERS:,}. Unpack it yourself, and give the folder."
        )
    for each in members:
        each.filename = each.filename.replace("\\", "/")  # as some Windows tools write them
        if ".." in each.filename.split("/"):
            raise BoxpaintError(
                f"{path}: {each.filename!r} would lie outside its folder. Zip the dataset again."
            )


def _is_whole(folder: Path, members: list[zipfile.ZipInfo]) -> bool:
    """Unpacking may have been interrupted, or a part of the cache deleted since."""
    lengths = {each.filename.lstrip("/"): each.file_size for each in members if not each.is_dir()}
    try:
        return folder.is_dir() and all((folder / name).stat().st_size == n for name, n in lengths.items())
    except OSError:
        return False


def _unpack(archive: zipfile.ZipFile, path: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    members = archive.infolist()
    length = sum(each.file_size for each in members)
    if (free := shutil.disk_usage(folder).free) < length:
        raise BoxpaintError(
            f"{path}: unpacks to {length / 1e6:,.0f} MB, and {folder.parent.parent} has {free / 1e6:,.0f} MB "
            "free. Set BOXPAINT_CACHE to a folder on a larger disk."
        )
    try:
        with progress(f"Unpacking {path.name}", len(members)) as bar:
            for member in members:
                archive.extract(member, folder)  # it makes no links, and drops a leading drive or slash
                bar.advance()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # a file whose checksum failed has its full length
        raise
