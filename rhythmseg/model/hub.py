"""Where pretrained weights come from: a folder of the user's, or the Hugging Face hub. Only safetensors are read."""

from pathlib import Path

from rhythmseg.errors import InputError
from rhythmseg.progress import log

WEIGHTS = "model.safetensors"
FILES = [WEIGHTS, "config.json", "preprocessor_config.json"]  # Neither code nor pickles.


def folder_of(name: str, key: str) -> Path:
    """The folder with the weights that the setting `key` names. Those of the hub are downloaded only once."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _downloaded_before(name) or _download(name, key)
    if not (folder / WEIGHTS).is_file():
        raise InputError(f"{key}={name} has no {WEIGHTS}. Other formats are not opened, since they can run code.")
    return folder


def _downloaded_before(name: str) -> Path | None:
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, allow_patterns=FILES, local_files_only=True))
    except (OSError, ValueError):
        return None
    is_whole = (folder / WEIGHTS).is_file() and (folder / "config.json").is_file()
    return folder if is_whole else None


def _download(name: str, key: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    log.info(f"Looking for {name} on the Hugging Face hub")
    try:
        return Path(snapshot_download(name, allow_patterns=FILES))
    except HFValidationError:
        raise InputError(f"{key}={name} is neither a folder nor a name on the hub, such as owner/model.") from None
    except Exception as error:  # The hub's client, its HTTP library and the system each have their own.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{key}={name} is no folder, and could not be downloaded ({reason}). Check the name and the connection. "
            f"Or fetch its config.json and {WEIGHTS} on another computer, and give their folder."
        ) from None
