"""Text, JSON, XML and YAML from users' files, with every failure as a message that names the file."""

import codecs
import csv
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError, fromstring

import defusedxml.ElementTree
import msgspec
import yaml

from boxpaint.errors import BoxpaintError

MAX_JSON_BYTES = 8 * 2**30
MAX_TEXT_BYTES = 2**30
MAX_YAML_BYTES = 2**24

_NOT_UTF8 = "is not UTF-8 text. Save it again with the encoding UTF-8."

# Python writes NaN and Infinity into JSON, which has neither. Strings are matched so as to be left alone.
_STRING_OR_CONSTANT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(NaN|-?Infinity)', re.DOTALL)

Schema = TypeVar("Schema")


def read_bytes(file: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with open(file, "rb", buffering=0) as opened:  # noqa: PTH123
            if (size := os.fstat(opened.fileno()).st_size) > limit:
                raise BoxpaintError(f"{file}: has {size:,} bytes, and the limit is {limit:,}. Split it up.")
            return opened.read()
    except OSError as error:
        raise BoxpaintError(f"{file}: could not be read: {error.strerror}.") from error


def read_text(file: Path) -> str:
    try:
        if "\0" not in (text := read_bytes(file).removeprefix(codecs.BOM_UTF8).decode()):
            return text
    except UnicodeDecodeError:
        pass
    raise BoxpaintError(f"{file}: {_NOT_UTF8}")


def read_lines(file: Path) -> list[tuple[int, str]]:
    """The number and the stripped text of each line that is not blank."""
    text = read_text(file)
    lines = map(str.strip, re.split(r"\r*\n|\r", text) if "\r" in text else text.split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def read_json(file: Path, schema: type[Schema], kind: str) -> Schema:
    """As `decode_json`, for a whole file."""
    return decode_json(read_bytes(file, MAX_JSON_BYTES).removeprefix(codecs.BOM_UTF8), schema, file, kind)


def decode_json(content: bytes, schema: type[Schema], place: object, kind: str) -> Schema:
    """Decode only the fields that `schema` names. Numbers in quotes are numbers, and so is a bare NaN."""
    with parsing(place, "JSON", kind):
        try:
            return msgspec.json.decode(content, type=schema, strict=False)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError as error:
            if b"\0" in content[:4]:
                raise BoxpaintError(f"{place}: {_NOT_UTF8}") from error
            has_constant = b"NaN" in content or b"Infinity" in content
            if has_constant and (quoted := _STRING_OR_CONSTANT.sub(_in_quotes, content)) != content:
                return decode_json(quoted, schema, place, kind)
            raise ValueError(_with_line(str(error), content)) from error


def converted(value: object, schema: type[Schema], place: object, kind: str) -> Schema:
    """As `decode_json`, for a part of a document that is already decoded."""
    try:
        return msgspec.convert(value, schema, strict=False)
    except msgspec.ValidationError:
        with parsing(place, "JSON", kind):
            raise


def read_xml(file: Path) -> Element:
    """The root element, with namespaces removed from every tag."""
    content = read_bytes(file).lstrip()
    # The guarded parser is several times slower. Entities are declared with "<!", and UTF-16 has zero bytes.
    is_plain = b"<!" not in content and b"\0" not in content
    with parsing(file, "XML"):
        root: Element = fromstring(content) if is_plain else defusedxml.ElementTree.fromstring(content)
    if b"xmlns" in content or not is_plain:
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    return root


def read_yaml(file: Path) -> Any:
    return parse_yaml(read_bytes(file, MAX_YAML_BYTES), file)


def parse_yaml(content: bytes, file: Path) -> Any:
    """Every scalar stays text, so a class named `no` or `007` keeps its name."""
    with parsing(file, "YAML"):
        return yaml.load(content, yaml.BaseLoader)


def parse_numbers(texts: Sequence[Any], place: object, what: str) -> list[float]:
    try:
        return list(map(float, texts))
    except (TypeError, ValueError):
        return [parse_number(text, place, what) for text in texts]


def parse_number(text: str | None, place: object, what: str) -> float:
    try:
        return float(text or "")
    except ValueError:
        found = repr(text.strip()[:40]) if text else "missing"
        raise BoxpaintError(f"{place}: {what} is {found}. Write a number such as 12 or 12.5.") from None


@contextmanager
def parsing(file: object, language: str, kind: str = "") -> Iterator[None]:
    """Turn a parser's failure into a message. `kind` is what a well-formed document should have been."""
    try:
        yield
    except msgspec.ValidationError as error:
        raise BoxpaintError(f"{file}: is not {kind}: {error}. Correct it or export it again.") from error
    except (UnicodeDecodeError, yaml.reader.ReaderError) as error:
        raise BoxpaintError(f"{file}: {_NOT_UTF8}") from error
    except RecursionError as error:
        raise BoxpaintError(f"{file}: is nested hundreds of levels deep. Export it again.") from error
    except defusedxml.DefusedXmlException as error:
        raise BoxpaintError(
            f"{file}: declares XML entities, which are never expanded. Remove them."
        ) from error
    except (ValueError, LookupError, ParseError, csv.Error, yaml.YAMLError) as error:
        cause = " ".join(str(error).split()).replace(
            "invalid token", "a bare & or <, or text that is not UTF-8"
        )
        raise BoxpaintError(
            f"{file}: is not valid {language}: {cause}. Correct it or export it again."
        ) from error


def _in_quotes(found: re.Match[bytes]) -> bytes:
    return b'"%b"' % found[1] if found[1] else found[0]


def _with_line(message: str, content: bytes) -> str:
    """Replace msgspec's byte offset by a line number and the text there."""
    if (offset := re.search(r"\(byte (\d+)\)", message)) is None:
        return message
    at = int(offset[1])
    line = content.count(b"\n", 0, at) + 1
    near = " ".join(content[max(at - 20, 0) : at + 20].decode(errors="replace").split())
    return f"{message[: offset.start()].removeprefix('JSON is malformed: ')}in line {line}, near {near!r}"
