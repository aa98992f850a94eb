"""Finds one of the published models, on the disk or on Hugging Face, and the PD gains that it was trained with."""

import os
import re
from pathlib import Path

import rlx

WEIGHTS, CONFIG = "model.safetensors", "config.json"

_FOLDERS = {"hard_waist": "new_model_for_training_code_inference", "soft_waist": "model"}
_DEFAULT_GAINS = "hard_waist"
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


def find(source: str, gains: str | None) -> tuple[Path, str]:
    """The folder that holds `WEIGHTS` and `CONFIG`, and the name of the gains."""
    if gains is not None and gains not in _FOLDERS:
        raise rlx.InputError(f"--gains must be {' or '.join(_FOLDERS)}, not {gains!r}")
    path = os.path.expanduser(source)
    if os.path.exists(path):
        # Links stay as they are: in the cache of Hugging Face they lead to files with no names.
        folder = _search(Path(os.path.abspath(path)), gains)
        return folder, _gains_of(folder, gains)
    name = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", source)
    if not name or os.path.isdir(name[1]):
        raise rlx.InputError(f"there is no folder {source!r}; give one, or a name such as LeCAR-Lab/BFM-Zero")
    gains = gains or _DEFAULT_GAINS
    return _download(source, f"{_FOLDERS[gains]}/checkpoint/model"), gains


def _search(path: Path, gains: str | None) -> Path:
    if os.path.isfile(path):
        if path.name != WEIGHTS:
            raise rlx.InputError(f"{path} is a file; give the folder that holds {WEIGHTS}, or one above it")
        return path.parent
    published = [f"{folder}/checkpoint/model" for name, folder in _FOLDERS.items() if gains in (None, name)]
    places = [".", "model", "checkpoint/model", *published]
    for place in places:
        if os.path.isfile(path / place / WEIGHTS):
            return path / place
    raise rlx.InputError(f"{path} has no {WEIGHTS}, in itself or in {', '.join(places[1:])}")


def _gains_of(folder: Path, given: str | None) -> str:
    """No file of a checkpoint states them, so only the name of the folder above it can."""
    for gains, name in _FOLDERS.items():
        if folder.parts[-3:] == (name, "checkpoint", "model"):
            if given not in (None, gains):
                raise rlx.InputError(
                    f"{folder.parents[1]} has the name of the published model whose gains are {gains}, not {given}; "
                    "leave out --gains, or rename the folder if it holds another model"
                )
            return gains
    if given is None:
        choices = ", or ".join(f"--gains {gains} for the published {name}/" for gains, name in _FOLDERS.items())
        raise rlx.InputError(f"{folder} does not tell which PD gains its weights need; give {choices}")
    return given


def _download(repository: str, folder: str) -> Path:
    """Fetches two files into the client's cache, and leaves the optimisers and the replay where they are."""
    import huggingface_hub as hub
    from huggingface_hub.errors import (
        GatedRepoError,
        HFValidationError,
        RemoteEntryNotFoundError,
        RepositoryNotFoundError,
    )

    gated = (
        f"{repository} on Hugging Face is gated, or closed to your token; ask for access on its page, then {_LOG_IN}"
    )
    try:
        config = Path(hub.hf_hub_download(repository, f"{folder}/{CONFIG}"))
        # The cache names a snapshot after its commit. Asking for that one keeps the two files a pair.
        commit = config.parents[folder.count("/") + 1].name
        return Path(hub.hf_hub_download(repository, f"{folder}/{WEIGHTS}", revision=commit)).parent
    except GatedRepoError:
        raise rlx.InputError(gated) from None
    except (HFValidationError, RepositoryNotFoundError):
        raise rlx.InputError(
            f"{repository} is neither a folder nor a model that you can read on Hugging Face; "
            f"if it is private, {_LOG_IN}"
        ) from None
    except RemoteEntryNotFoundError:
        raise rlx.InputError(f"{repository} on Hugging Face lacks {CONFIG} or {WEIGHTS} in {folder}") from None
    except Exception as error:  # The client passes on the errors of whichever HTTP library its version uses.
        if getattr(getattr(error.__cause__, "response", None), "status_code", None) in (401, 403):
            raise rlx.InputError(gated) from None
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise rlx.RunError(
            f"could not download {repository} from Hugging Face: {cause}\nRun the command again, or give a folder."
        ) from None
