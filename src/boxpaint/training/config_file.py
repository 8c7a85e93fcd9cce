"""`--config`: a preset and its settings from a YAML file, or from a run's `config.json`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from boxpaint.errors import BoxpaintError
from boxpaint.formats.parsing import parsing, read_bytes
from boxpaint.runtime.files import StrPath
from boxpaint.runtime.values import parse_value
from boxpaint.training.config import flatten

_MOST_BYTES, _MOST_VALUES = 2**18, 20_000  # aliases can make a short file stand for any number of values
_NULLS = "", "~", "Null", "NULL"
_MERGE = "<<"
_OPTIONS = "out", "from", "device", "accumulate", "compile", "images", "benchmark", "keep", "drop", "rename"


class ConfigFile(NamedTuple):
    preset: str | None
    settings: dict[str, Any]  # under their dotted names


def read_config(file: Path) -> ConfigFile:
    with parsing(file, "YAML"):
        root = yaml.compose(read_bytes(file, _MOST_BYTES), yaml.BaseLoader)
        document = root and _value(root, file, count())
    if not isinstance(document, dict):
        raise BoxpaintError(f"{file}: holds no settings. Write a line such as `steps: 100` for each.")
    if isinstance(document.get("origin"), dict) and isinstance(document.get("config"), dict):
        document = {"preset": document["origin"].get("preset")} | document["config"]
    settings: dict[str, Any] = {}
    for key, given in document.items():
        if key in _OPTIONS:
            raise BoxpaintError(f"{file}: {key} is not a setting. Give it to the command, as --{key}.")
        if given is None and "." not in key:  # such as a section whose lines are all commented out
            continue
        for name, value in flatten({"generator.size" if key == "size" else key: given}).items():
            if name in settings:
                raise BoxpaintError(f"{file}: gives {name} twice. Remove one.")
            settings[name] = value
    preset = settings.pop("preset", None)
    return ConfigFile(None if preset is None else str(preset), settings)


@contextmanager
def naming(file: StrPath | None) -> Iterator[None]:
    """A fault in the settings may lie in their file, if there is one."""
    try:
        yield
    except BoxpaintError as error:
        if file is None:
            raise
        raise BoxpaintError(f"with the settings of {os.fspath(file)}: {error}") from error


def _value(node: yaml.Node, file: Path, counter: Iterator[int]) -> Any:
    """Values are read as `--set` reads them. By PyYAML's rules, 1e-4 is text, 010 is 8 and `no` is false."""
    if next(counter) > _MOST_VALUES:
        raise BoxpaintError(f"{file}: stands for over {_MOST_VALUES:,} values. Remove its aliases.")
    if isinstance(node, yaml.ScalarNode):
        return _text(node) if node.style else None if node.value in _NULLS else parse_value(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_value(each, file, counter) for each in node.value]
    mapping = {}
    for key, value in node.value:
        place = f"{file}: line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode) or (key.value == _MERGE and not key.style):
            raise BoxpaintError(f"{place}: a key must be a name. Write each setting out.")
        if (name := _text(key)) in mapping:
            raise BoxpaintError(f"{place}: gives {name} twice. Remove one.")
        mapping[name] = _value(value, file, counter)
    return mapping


def _text(node: yaml.ScalarNode) -> str:
    """JSON escapes a rare character as two surrogates, which PyYAML leaves apart."""
    return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
