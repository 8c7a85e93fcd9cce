"""Tables of text as spreadsheets save them: any usual delimiter, lines above the header, empty rows."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from boxpaint.errors import BoxpaintError
from boxpaint.formats.parsing import read_text

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 20

Rows = list[tuple[int, tuple[str, ...]]]  # the garbage collector skips tuples of text, which saves time
IsHeader = Callable[[list[str]], object]


@dataclass(frozen=True)
class Table:
    header: list[str]
    header_line: int
    rows: Rows  # a line's number, and at least as many stripped cells as the header has


def find_header(text: str, is_header: IsHeader) -> tuple[str, int] | None:
    """The delimiter, and the index of the first row that `is_header` accepts when it is split at that."""
    for delimiter in _DELIMITERS:
        try:
            for at, cells in enumerate(islice(_reader(text[:65_536], delimiter), _LINES_ABOVE_HEADER)):
                if is_header(cells):
                    return delimiter, at
        except csv.Error:
            continue
    return None


def read_table(file: Path, is_header: IsHeader) -> Table | None:
    """The rows under the header, without empty ones and repeats of the header. None if there is no header."""
    text = read_text(file)
    if (found := find_header(text, is_header)) is None:
        return None
    reader, rows = _reader(text, found[0]), []
    try:
        header = [cell.strip() for cell in next(islice(reader, found[1], None))]
        header_line = line = reader.line_num
        repeated = tuple(header)
        for raw in reader:
            cells = tuple(map(str.strip, raw)) + ("",) * (len(header) - len(raw))
            if any(cells[len(header) :]):
                raise BoxpaintError(
                    f"{file}, line {line + 1}: has {len(cells)} values, and the header has {len(header)}. "
                    f"Put quotes around any value that holds a {found[0]!r}."
                )
            if any(cells) and cells != repeated:
                rows.append((line + 1, cells))
            line = reader.line_num
    except csv.Error as error:
        raise BoxpaintError(f"{file}, line {line + 1}: {error}. Look for an unclosed quote.") from error
    return Table(header, header_line, rows)


def _reader(text: str, delimiter: str) -> "csv.Reader":  # type: ignore[name-defined]
    return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
