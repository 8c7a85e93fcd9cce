"""Libraries that only an extra installs."""

from importlib import import_module
from typing import Any

from boxpaint.errors import BoxpaintError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise BoxpaintError(f'this needs {module} ({error}). Run: pip install "boxpaint[{extra}]"') from error
