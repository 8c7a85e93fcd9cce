"""What the columns of a table of boxes hold, by their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from boxpaint.errors import BoxpaintError

UNNAMED_CLASS = "object"

# Each role's patterns, the most telling first. They match a whole name as `plain` gives it.
_PICTURE = "(?:image|img|picture|photo|frame)"
PICTURE_COLUMNS = (
    rf"{_PICTURE}?file(?:name)?s?|{_PICTURE}names?|fname",
    rf"(?:{_PICTURE}|file)?(?:file)?(?:path|ur[il])s?|{_PICTURE}s?",
    rf"(?:{_PICTURE}|file)id",
    "name",
    "id",
)
CLASS_COLUMNS = (
    "(?:class|category|display)names?",
    "(?:object)?(?:class(?:es|label)?|labels?|labelname|categor(?:y|ies)|cls)",
    "species|kind|tag|objects?|objectname|(?:object|cell|defect|damage)?type|defect",
    "name",
    "(?:class|category|label|cls)(?:id|idx|index|number|no)",
)
SPLIT_COLUMNS = ("split|subset|set|partition",)
_ANGLE_COLUMNS = ("angle|rotation|theta",)
_NOT_CLASSES = r"|unnamed\d*|\w*id|index|conf(?:idence)?|score|area|source|is\w+|difficult|truncated|occluded"

_BOX = "(?:b?box|bb|bndbox|boundingbox|rect|roi)?"
_SIDES = (f"{_BOX}(?:w|width)", f"{_BOX}(?:h|height)")
_PICTURE_SIDES = tuple(f"(?:{_PICTURE}|orig(?:inal)?){side}" for side in ("(?:w|width)", "(?:h|height)"))


def _point(x: str, y: str, forms: str) -> tuple[str, str]:
    """Patterns for an x and a y. In `forms`, @ stands for the axis."""
    return f"{_BOX}(?:{x}{forms.replace('@', 'x')})", f"{_BOX}(?:{y}{forms.replace('@', 'y')})"


_NEAR = _point("left|", "top|", "@min|min@|@tl|tl@|@start|start@|topleft@|@topleft|@left|@top")
_FAR = _point("right|", "bottom|", "@max|max@|@br|br@|@end|end@|bottomright@|@bottomright|@right|@bottom")
_CENTRE = _point("", "", "@c|c@|@cent(?:er|re)|cent(?:er|re)@|@mid|mid@")
_NUMBERED = [_point("", "", f"@{number}") for number in range(5)]

# How a box may be written. The first form whose columns are all there is used.
_FORMS: list[tuple[str, tuple[str, ...]]] = [
    ("corners", (*_NEAR, *_FAR)),
    ("points", sum(_NUMBERED[1:], ())),
    ("points", sum(_NUMBERED[:4], ())),
    ("corners", (*_NUMBERED[1], *_NUMBERED[2])),
    ("corners", (*_NUMBERED[0], *_NUMBERED[1])),
    ("centre", (*_CENTRE, *_SIDES)),
    ("corner", (*_NEAR, *_SIDES)),
    ("corner", (*_NUMBERED[0], *_SIDES)),
    ("corner", (*_NUMBERED[1], *_SIDES)),
    ("corner", ("bboxx", "bboxy", *_SIDES)),  # as COCO's `bbox`, and as makesense.ai writes it
    ("corners", (f"{_BOX}xyxy",)),
    ("corner", (f"{_BOX}xywh",)),
    ("centre", (f"{_BOX}cxcywh",)),
]
_AMBIGUOUS_FORMS = {
    (*_point("", "", "@"), *_SIDES): "x and y could be a box's corner or its centre. Rename them to xmin and "
    "ymin, or to x_center and y_center",
    (
        "b?box(?:es)?|boundingbox",
    ): "the four numbers of a box could mean several things. Rename their column to "
    "bbox_xyxy (two corners), bbox_xywh (top left corner and size) or bbox_cxcywh (centre and size)",
}


@dataclass(frozen=True)
class Columns:
    """Where each role is in a row."""

    picture: int
    form: str  # "corners", "points", or a size after a "corner" or a "centre"
    box: list[int]  # a column a number, or one column with four
    classes: list[int]  # those that could be the class
    size: list[int]  # the picture's width and height, perhaps; or empty
    split: int | None = None
    angle: int | None = None


def plain(name: str) -> str:
    """`X Min (px)` is "xmin"."""
    words = re.sub(r"[\W_]+(?:px|pixels?|norm(?:ali[sz]ed)?|rel)\W*$", "", name.lower())
    return re.sub(r"[\W_]+", "", words)


def best_named(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The names that match the earliest pattern that any matches."""
    matching = ([name for name in names if re.fullmatch(pattern, plain(name))] for pattern in patterns)
    return next(filter(None, matching), [])


def is_header(cells: list[str]) -> bool:
    """Whether a row names the columns of a box."""
    names = list(map(plain, cells))
    forms = [*(patterns for _, patterns in _FORMS), *_AMBIGUOUS_FORMS]
    return len(cells) > 1 and any(all(any(re.fullmatch(p, n) for n in names) for p in form) for form in forms)


def columns_of(header: list[str], file: Path) -> Columns:
    """The roles of a header that `is_header` accepts."""
    free = dict(enumerate(map(plain, header)))

    def matching(*patterns: str) -> list[int]:
        """The free columns that match the earliest pattern that any matches."""
        found = ([at for at, name in free.items() if re.fullmatch(pattern, name)] for pattern in patterns)
        return next(filter(None, found), [])

    def take(role: str, *patterns: str) -> int | None:
        if len(found := matching(*patterns)) > 1:
            names = " or ".join(repr(header[at]) for at in found)
            raise BoxpaintError(
                f"{file}: {role} could be the column {names}. Remove or rename the wrong one."
            )
        return next((at for at in found if free.pop(at) is not None), None)

    def take_box_part(pattern: str) -> int | None:
        # Beside `w` or `box_width`, a plain `width` is the picture's.
        return take("a part of the box", f"(?!width$|height$)(?:{pattern})", pattern)

    form, patterns = next((each for each in _FORMS if all(map(matching, each[1]))), ("", ()))
    if not form:
        cause = next(text for patterns, text in _AMBIGUOUS_FORMS.items() if all(map(matching, patterns)))
        raise BoxpaintError(f"{file}: {cause}.")
    box = [at for at in map(take_box_part, patterns) if at is not None]
    if (picture := take("the picture", *PICTURE_COLUMNS)) is None:
        raise BoxpaintError(f"{file}: no column names the picture. Rename the one that does to `filename`.")
    sides = _PICTURE_SIDES if all(map(matching, _PICTURE_SIDES)) else ("width", "height")
    size = [at for side in sides if (at := take("the picture's size", side)) is not None]
    split, angle = take("the split", *SPLIT_COLUMNS), take("the angle", *_ANGLE_COLUMNS)
    classes = matching(*CLASS_COLUMNS)
    others = [header[at] for at, name in free.items() if not re.fullmatch(_NOT_CLASSES, name)]
    if others and not classes:
        raise BoxpaintError(
            f"{file}: no column names the class. Rename the one that does (is it {others[0]!r}?) to `class`, "
            "or add one."
        )
    return Columns(picture, form, box, classes, size if len(size) == 2 else [], split, angle)
