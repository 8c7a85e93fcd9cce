"""The one place that loads other people's networks, from the Hugging Face hub or a folder."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch import nn

from boxpaint.errors import BoxpaintError
from boxpaint.terminal import say

_TIMM_FILES = ("config.json", "model.safetensors")  # no pickles, so loading runs no code


def load_timm(source: str, way_out: str, **options: Any) -> nn.Module:
    """A frozen timm network. `way_out` tells the user how to go on if it cannot be had."""
    folder = _find(source, _TIMM_FILES, way_out)
    import timm  # takes seconds, and generation never needs it

    try:
        network = timm.create_model(f"local-dir:{folder}", pretrained=True, **options)
    except (RuntimeError, ValueError, KeyError, IndexError, AssertionError, SafetensorError) as error:
        raise BoxpaintError(f"{source}: timm could not load it ({error}). {way_out}") from error
    return network.eval().requires_grad_(False)


def _find(source: str, files: tuple[str, ...], way_out: str) -> Path:
    """A folder that holds `files`. The hub is asked only for what is not in its cache."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if missing := [name for name in files if not (folder / name).is_file()]:
            raise BoxpaintError(f"{folder}: has no {' or '.join(missing)}. {way_out}")
        return folder

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        paths = [try_to_load_from_cache(source, name) for name in files]
        if not all(isinstance(path, str) for path in paths):
            say(f"Downloading {source} from the Hugging Face hub, once.")
            paths = [hf_hub_download(source, name) for name in files]
    except Exception as error:  # the hub's client passes on whatever its HTTP library raises
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise BoxpaintError(
            f"the pretrained network {source!r} is not a folder, is not in the cache, and could not be "
            f"downloaded ({cause})\nConnect to the internet and run this again, or copy its "
            f"{' and '.join(files)} into a folder. {way_out}"
        ) from error
    return Path(str(paths[0])).parent
