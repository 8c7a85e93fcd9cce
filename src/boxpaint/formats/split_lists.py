"""Lists of each split's pictures, as VOC and KITTI keep them in `ImageSets`."""

from collections.abc import Iterator
from pathlib import Path

from boxpaint.formats.parsing import read_lines
from boxpaint.formats.signatures import by_folder
from boxpaint.formats.splits import split_of_file
from boxpaint.formats.tree import Tree


def listed_in_splits(files: list[Path], tree: Tree) -> Iterator[tuple[str, Path, str]]:
    """A picture's name, its list and its split, for each line of the lists that lie above the label files."""
    folders = [] if tree.is_one_file else map(Path, by_folder(map(str, files)))
    # KITTI's labels lie in `training/label_2`, two levels below its lists.
    homes = (folder.parents[folder.name == "label_2" and len(folder.parents) > 1] for folder in folders)
    for home in dict.fromkeys(homes):
        # Beside the labels' folder a text file may be anything, so there it must start with a picture.
        for folder in (home / "ImageSets" / "Main", home / "ImageSets", home):
            for file in sorted(folder.glob("[!.]*.txt")):
                # `cat_val.txt` is a list for one class, and `trainval.txt` is no split of its own.
                if file.stem.isalpha() and (split := split_of_file(file.stem)):
                    # Some lists have the label file after the picture.
                    names = [
                        line.rpartition(" ")[0] if _has_label(line) else line for _, line in read_lines(file)
                    ]
                    if folder != home or (
                        names and tree.pictures.pictures_named(names[0].replace("\\", "/"))
                    ):
                        yield from ((name, file, split) for name in names)


def _has_label(line: str) -> bool:
    return line.endswith(".xml") and " " in line
