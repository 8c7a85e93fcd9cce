"""Getting public datasets from the addresses that their makers publish."""

import logging
import shutil
import time
import zipfile
import zlib
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path, PureWindowsPath
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.runtime import terminal
from boxpaint.runtime.extras import import_extra
from boxpaint.runtime.files import require_unused_folder

_STATE_FOLDER = ".download"  # partial files, and a mark for each finished one
_RETRIES = 2


@dataclass(frozen=True)
class Part:
    url: str
    into: str = ""  # the folder, inside the target, that it is unpacked or put in
    take: tuple[str, ...] = ("",)  # of an archive, the members whose names start with one of these

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class Source:
    credit: str
    parts: tuple[Part, ...]


_COCO = "http://images.cocodataset.org"
_GENOME = "https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset"
_GENOME_PICTURES = "https://cs.stanford.edu/people/rak248/VG_100K_2"

SOURCES = {
    "bccd": Source(
        "BCCD: github.com/Shenggan/BCCD_Dataset, MIT licence.",
        (
            Part(
                "https://github.com/Shenggan/BCCD_Dataset/archive/refs/heads/master.zip",
                take=("BCCD_Dataset-master/BCCD/", "BCCD_Dataset-master/LICENSE"),
            ),
        ),
    ),
    "coco-stuff": Source(
        "COCO and COCO-Stuff, about 20 GB: annotations CC BY 4.0; each photograph keeps its Flickr licence.",
        (
            Part(f"{_COCO}/annotations/annotations_trainval2017.zip", take=("annotations/instances_",)),
            Part(
                f"{_COCO}/annotations/stuff_annotations_trainval2017.zip",
                take=(
                    "annotations/stuff_train2017.json",
                    "annotations/stuff_val2017.json",
                    "annotations/deprecated-challenge2017/",
                ),
            ),
            Part(f"{_COCO}/zips/val2017.zip"),
            Part(f"{_COCO}/zips/train2017.zip"),
        ),
    ),
    "visual-genome": Source(
        "Visual Genome, about 15 GB: Krishna et al., CC BY 4.0. The split is from Johnson et al.'s sg2im.",
        (
            *(Part(f"{_GENOME}/{name}.json.zip") for name in ("image_data", "objects", "relationships")),
            *(Part(f"{_GENOME}/{name}_alias.txt") for name in ("object", "relationship")),
            Part("https://raw.githubusercontent.com/google/sg2im/master/sg2im/data/vg_splits.json"),
            *(Part(f"{_GENOME_PICTURES}/{name}.zip", into="images") for name in ("images", "images2")),
        ),
    ),
}


def download_dataset(name: str, folder: Path) -> None:
    """Fetch and unpack each part that is not yet there. Stopped, it goes on from the same byte."""
    if name not in SOURCES:
        raise BoxpaintError(unknown_name("dataset", name, SOURCES))
    state = folder / _STATE_FOLDER / name
    if not state.is_dir():
        require_unused_folder(folder)
        state.mkdir(parents=True)
    terminal.say(SOURCES[name].credit)
    for part in SOURCES[name].parts:
        fetched, done = state / part.name, state / f"{part.name}.done"
        if done.exists():
            continue
        if not fetched.exists():
            _fetch(part.url, fetched)
        if fetched.suffix == ".zip":
            _unpack(fetched, part, folder / part.into)
        else:
            shutil.copyfile(fetched, folder / part.name)
        done.touch()
        fetched.unlink()


def _fetch(url: str, target: Path) -> None:
    pypdl = import_extra("pypdl", "download")
    faults = BufferingHandler(capacity=1_000)  # pypdl tells why it failed only to its logger
    logger = logging.Logger("download", logging.ERROR)
    logger.addHandler(faults)
    address, partial = urlsplit(url), target.with_name(f"{target.name}.partial")
    proxy = None if proxy_bypass(address.netloc) else getproxies().get(address.scheme)
    downloader = pypdl.Pypdl(allow_reuse=True, logger=logger)
    try:
        future = downloader.start(
            url,
            str(partial),
            retries=_RETRIES,
            block=False,
            display=False,
            proxy=proxy,
            headers={"Accept-Encoding": "identity"},  # a range of a compressed answer cannot be unpacked
        )
        with terminal.progress(target.name, 100) as bar:
            while not downloader.completed:
                bar.update(downloader.progress, f"{downloader.current_size / 1e6:,.0f} MB")
                time.sleep(0.1)
        succeeded = future.result()
    finally:
        downloader.shutdown()
    if not succeeded:
        cause = faults.buffer[-1].getMessage() if faults.buffer else ""
        raise BoxpaintError(
            f"{url}: could not be downloaded: {cause or 'no answer'}. Run the command again to go on, "
            f"or get the file another way and save it as {target}."
        )
    partial.replace(target)


def _unpack(archive: Path, part: Part, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [member for member in opened.infolist() if member.filename.startswith(part.take)]
            _check_members(archive, members, folder)
            with terminal.progress(f"Unpacking {archive.name}", len(members)) as bar:
                for member in members:
                    opened.extract(member, folder)  # writes a link as a plain file
                    bar.advance()
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise BoxpaintError(f"{part.url}: arrived damaged ({error}). Run the command again.") from error


def _check_members(archive: Path, members: list[zipfile.ZipInfo], folder: Path) -> None:
    if not members:
        raise BoxpaintError(f"{archive}: lacks the files that it is published with. Remove it and try again.")
    for member in members:
        path = PureWindowsPath(member.filename)
        if path.anchor or ".." in path.parts:
            raise BoxpaintError(
                f"{archive}: {member.filename!r} would land outside {folder}. Remove the archive."
            )
    needed, free = sum(member.file_size for member in members), shutil.disk_usage(archive).free
    if needed > free:
        raise BoxpaintError(
            f"{archive}: unpacks to {needed / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free. "
            "Make room and run the command again."
        )
