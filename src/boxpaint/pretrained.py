"""The one place that loads other people's networks, from the Hugging Face hub, their authors or a folder."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from boxpaint.errors import BoxpaintError
from boxpaint.runtime.extras import import_extra
from boxpaint.runtime.terminal import say

WEIGHTS_NAME = "model.safetensors"  # no pickles, so loading runs no code
_FILES = ("config.json", WEIGHTS_NAME)
_DETECTOR_FILES = (*_FILES, "preprocessor_config.json")
_CONNECT_SECONDS = 3
_LONGEST_TIMEOUT = 24 * 3600
_UNREACHABLE = "ConnectError", "ConnectTimeout"  # by name, as the hub's HTTP library varies with its version


def load_timm(source: str, hint: str, **options: Any) -> nn.Module:
    """A frozen timm network. `hint` tells the user how to go on if it cannot be had."""
    folder = find_folder(source, hint)
    import timm  # takes seconds, and generation never needs it

    with _loading(source, "timm", hint):
        return _frozen(timm.create_model(f"local-dir:{folder}", pretrained=True, **options))


def load_backbone(source: str, hint: str) -> nn.Module:
    """A frozen transformers network without a head."""
    return _load_transformers("AutoModel", source, _FILES, hint)


def load_detector(source: str, hint: str) -> tuple[nn.Module, Any]:
    """A frozen transformers detector and its image processor."""
    detector = _load_transformers("AutoModelForObjectDetection", source, _DETECTOR_FILES, hint)
    with _loading(source, "transformers", hint):
        processors = import_extra("transformers", "evaluate").AutoImageProcessor
        return detector, processors.from_pretrained(find_folder(source, hint), trust_remote_code=False)


def load_vae(source: str, hint: str) -> Any:
    """A frozen diffusers AutoencoderKL."""
    diffusers = import_extra("diffusers", "diffusion")
    folder = find_folder(source, hint, ("config.json", "diffusion_pytorch_model.safetensors"))
    with _loading(source, "diffusers", hint):
        network, report = diffusers.AutoencoderKL.from_pretrained(
            folder, use_safetensors=True, low_cpu_mem_usage=False, output_loading_info=True
        )
        _require_all_weights(report)
    return _frozen(network)


def load_fid_inception(file: Path, hint: str) -> nn.Module:
    """The 2015 Inception that FID is defined on. It takes uint8 pictures and resizes them itself."""
    fidelity = import_extra("torch_fidelity", "evaluate")
    with _loading(file, "torch-fidelity", hint):
        checked = io.BytesIO()  # torch-fidelity would unpickle whatever the file holds
        torch.save(_read_checkpoint(file), checked)
        checked.seek(0)
        return fidelity.FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], checked)


def load_resnext(file: Path, hint: str) -> nn.Module:
    """torchvision's ResNeXt-101 32x8d, up to its pooled features."""
    from torchvision.models import resnext101_32x8d  # type: ignore[import-untyped]

    with torch.device("meta"):
        network = resnext101_32x8d()
    with _loading(file, "torchvision", hint):
        network.load_state_dict(_read_checkpoint(file), assign=True)
    network.fc = nn.Identity()
    return _frozen(network)


def load_lpips(file: Path, hint: str) -> nn.Module:
    """LPIPS 0.1 on torchvision's AlexNet in `file`. Its linear layers come with the lpips package."""
    with warnings.catch_warnings(action="ignore"):  # about the way that it calls torchvision
        network = import_extra("lpips", "evaluate").LPIPS(net="alex", pnet_rand=True, verbose=False)
    with _loading(file, "lpips", hint):
        weights = _read_checkpoint(file)  # its `features.3.bias` is `slice2.3.bias` here
        network.net.load_state_dict(
            {name: weights[f"features.{name.partition('.')[2]}"] for name in network.net.state_dict()}
        )
    return _frozen(network)


def is_at_hand(source: str) -> bool:
    """Whether a hub network can be loaded without the internet."""
    return Path(source).expanduser().is_dir() or _cached(source, _FILES) is not None


def find_folder(source: str, hint: str, files: tuple[str, ...] = _FILES) -> Path:
    """A folder that holds `files`. The hub is asked only for what is not in its cache."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if missing := [name for name in files if not (folder / name).is_file()]:
            raise BoxpaintError(f"{folder}: has no {' or '.join(missing)}. {hint}")
        return folder
    if cached := _cached(source, files):
        return cached

    say(f"Downloading {source} from the Hugging Face hub, once.")
    try:
        paths = [download_from_hub(source, name) for name in files]
    except Exception as error:  # the hub's client passes on whatever its HTTP library raises
        raise BoxpaintError(
            f"the pretrained network {source!r} is not a folder, is not in the cache, and could not be "
            f"downloaded ({_cause(error)})\nConnect to the internet and run this again, or copy its "
            f"{' and '.join(files)} into a folder. {hint}"
        ) from error
    return paths[0].parent


def download_from_hub(repository: str, name: str, revision: str | None = None) -> Path:
    """As `hf_hub_download`, but without its half a minute of retries when the hub cannot be reached at all.

    A copy in the cache then serves. With none, the HTTP library's error is raised.
    """
    import huggingface_hub as hub
    from huggingface_hub import constants

    # Mirrors advise timeouts of decades, which overflow the client's wait for a socket and beat any argument.
    for setting in "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT":
        setattr(constants, setting, min(getattr(constants, setting), _LONGEST_TIMEOUT))
    try:
        hub.get_hf_file_metadata(
            hub.hf_hub_url(repository, name, revision=revision), timeout=_CONNECT_SECONDS
        )
    except Exception as error:  # a slow answer or a refusal is for the download to deal with
        if type(error).__name__ in _UNREACHABLE:
            if isinstance(cached := hub.try_to_load_from_cache(repository, name, revision=revision), str):
                return Path(cached)
            raise
    return Path(hub.hf_hub_download(repository, name, revision=revision))


def find_checkpoint(address: str, folder: str | None, hint: str) -> Path:
    """The file published at `address`: from `folder`, or else from torch's cache, downloaded once."""
    name = address.rpartition("/")[2]
    if folder is not None:
        file = Path(folder).expanduser()
        file = file / name if file.is_dir() else file
        if not file.is_file():
            raise BoxpaintError(f"{file}: no such file. Download it from {address}")
        return file
    file = Path(torch.hub.get_dir()) / "checkpoints" / name
    if not file.is_file():
        say(f"Downloading {address}, once.")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            # By torch's custom, the name ends with the start of the file's SHA-256.
            torch.hub.download_url_to_file(address, str(file), hash_prefix=file.stem.rpartition("-")[2])
        except Exception as error:  # urllib and http.client raise many kinds
            raise BoxpaintError(
                f"{address}: could not be downloaded ({_cause(error)})\nConnect to the internet and run "
                f"this again, or copy that file into a folder. {hint}"
            ) from error
    return file


def _cached(source: str, files: tuple[str, ...]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        paths = [try_to_load_from_cache(source, name) for name in files]
    except ValueError:  # not a name that the hub could have
        return None
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _load_transformers(auto_class: str, source: str, files: tuple[str, ...], hint: str) -> nn.Module:
    transformers = import_extra("transformers", "evaluate")
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # its report on the weights is checked below
    folder = find_folder(source, hint, files)
    with _loading(source, "transformers", hint):
        network, report = getattr(transformers, auto_class).from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype="float32", output_loading_info=True
        )
        _require_all_weights(report)
    return _frozen(network)


def _require_all_weights(report: dict[str, Any]) -> None:
    if missing := report["missing_keys"]:  # Hugging Face's libraries would leave them random
        raise ValueError(f"it has no weights for {min(missing)}")


def _read_checkpoint(file: Path) -> dict[str, Tensor]:
    return torch.load(file, map_location="cpu", weights_only=True)


def _frozen(network: nn.Module) -> nn.Module:
    return network.eval().requires_grad_(False)


@contextmanager
def _loading(source: object, library: str, hint: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a wrong or damaged file raises a dozen kinds
        raise BoxpaintError(f"{source}: {library} could not load it ({_cause(error)}). {hint}") from error


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
