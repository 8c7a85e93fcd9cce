"""A setting's value, as people type it after `--set` or in a `--config` file."""

import json
from typing import Any


def parse_value(text: str) -> Any:
    """It is JSON, or else text."""
    try:
        return json.loads(text)
    except ValueError:
        return text
