"""Models on the Hugging Face hub, as `hf://owner/name`, with an optional `@revision` and `/file`."""

from pathlib import Path

from boxpaint.errors import BoxpaintError
from boxpaint.pretrained import download_from_hub


def is_on_hub(path: Path) -> bool:
    return path.parts[:1] == ("hf:",)  # a `Path` has made one slash of the two


def download(path: Path, usual_name: str) -> Path:
    """The file in the hub's cache. It is brought up to date, if the hub can be reached."""
    from huggingface_hub import errors

    parts = path.parts[1:]
    address = "hf://" + "/".join(parts)
    misspelt = (
        f"{address}: is not an address on the hub. Write hf://owner/name, or hf://owner/name@revision/file."
    )
    if len(parts) < 2 or ".." in parts:
        raise BoxpaintError(misspelt)
    name, _, revision = parts[1].partition("@")
    file = "/".join(parts[2:]) or usual_name
    try:
        return download_from_hub(f"{parts[0]}/{name}", file, revision or None)
    except errors.HFValidationError as error:
        raise BoxpaintError(misspelt) from error
    except errors.RepositoryNotFoundError as error:
        raise BoxpaintError(
            f"{address}: the hub has no such model, or it is private. Check its name, or run `hf auth login`."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise BoxpaintError(
            f"{address}: has no branch, tag or commit {revision!r}. Check its name."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise BoxpaintError(
            f"{address}: has no {file}. Name the model's file: hf://owner/name/file."
        ) from error
    except Exception as error:  # the hub's client passes on whatever its HTTP library raises
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise BoxpaintError(
            f"{address}: is not in the cache, and could not be downloaded ({cause}). Connect to the "
            "internet and run this again, or give a copy of the file."
        ) from error
