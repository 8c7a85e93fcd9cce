"""Text, JSON, XML and YAML from users' files, with every failure as a message that names the file."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError

import defusedxml.ElementTree
import msgspec
import yaml

from boxpaint.errors import BoxpaintError

MAX_JSON_BYTES = 8 * 2**30
MAX_TEXT_BYTES = 2**30

_NOT_UTF8 = "is not UTF-8 text. Save it again with the encoding UTF-8."

Schema = TypeVar("Schema")


def read_bytes(file: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        if (size := file.stat().st_size) > limit:
            raise BoxpaintError(f"{file}: has {size:,} bytes, and the limit is {limit:,}. Split it up.")
        return file.read_bytes()
    except OSError as error:
        raise BoxpaintError(f"{file}: could not be read: {error.strerror}.") from error


def read_lines(file: Path) -> list[tuple[int, str]]:
    """The number and the stripped text of each line that is not blank."""
    with parsing(file, "text"):
        text = read_bytes(file).decode("utf-8-sig")
    if "\0" in text:
        raise BoxpaintError(f"{file}: {_NOT_UTF8}")
    lines = (line.strip() for line in re.split(r"\r*\n|\r", text))
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def read_json(file: Path, schema: type[Schema], kind: str) -> Schema:
    """Decode only the fields that `schema` names. Numbers in quotes are numbers."""
    content = read_bytes(file, MAX_JSON_BYTES).removeprefix(codecs.BOM_UTF8)
    with parsing(file, "JSON"):
        try:
            return msgspec.json.decode(content, type=schema, strict=False)
        except msgspec.ValidationError as error:
            raise BoxpaintError(f"{file}: is not {kind}: {error}. Correct it or export it again.") from error
        except msgspec.DecodeError as error:
            if b"\0" in content[:4]:
                raise BoxpaintError(f"{file}: {_NOT_UTF8}") from error
            raise ValueError(_with_line(str(error), content)) from error


def read_xml(file: Path) -> Element:
    """The root element, with namespaces removed from every tag."""
    with parsing(file, "XML"):
        root: Element = defusedxml.ElementTree.fromstring(read_bytes(file).lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def read_yaml(file: Path) -> Any:
    """Every scalar stays text, so a class named `no` or `007` keeps its name."""
    with parsing(file, "YAML"):
        return yaml.load(read_bytes(file, 2**24), yaml.BaseLoader)


def parse_number(text: str | None, place: object, what: str) -> float:
    try:
        return float(text or "")
    except ValueError:
        found = repr(text.strip()[:40]) if text else "missing"
        raise BoxpaintError(f"{place}: {what} is {found}. Write a number such as 12 or 12.5.") from None


@contextmanager
def parsing(file: Path, language: str) -> Iterator[None]:
    try:
        yield
    except (UnicodeDecodeError, yaml.reader.ReaderError) as error:
        raise BoxpaintError(f"{file}: {_NOT_UTF8}") from error
    except RecursionError as error:
        raise BoxpaintError(f"{file}: is nested hundreds of levels deep. Export it again.") from error
    except defusedxml.DefusedXmlException as error:
        raise BoxpaintError(
            f"{file}: declares XML entities, which are never expanded. Remove them."
        ) from error
    except (ValueError, LookupError, ParseError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split()).replace(
            "invalid token", "a bare & or <, or text that is not UTF-8"
        )
        raise BoxpaintError(
            f"{file}: is not valid {language}: {cause}. Correct it or export it again."
        ) from error


def _with_line(message: str, content: bytes) -> str:
    """Replace msgspec's byte offset by a line number and the text there."""
    if (offset := re.search(r"\(byte (\d+)\)", message)) is None:
        return message
    at = int(offset[1])
    line = content.count(b"\n", 0, at) + 1
    near = " ".join(content[max(at - 20, 0) : at + 20].decode(errors="replace").split())
    return f"{message[: offset.start()].removeprefix('JSON is malformed: ')}in line {line}, near {near!r}"
