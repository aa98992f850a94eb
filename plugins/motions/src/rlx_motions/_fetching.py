"""Downloads public sets of motions from Hugging Face."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

import huggingface_hub as hub
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

import rlx

_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


def download(repository: str, folder: str, out: Path, say: Callable[[str], None]) -> None:
    """Gets the CSV files of the repository's `folder` that `out / folder` lacks."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise rlx.InputError(f"{out}: cannot be written to: {error.strerror}.") from None
    try:
        listing = hub.HfApi().dataset_info(repository, timeout=30)
        paths = [PurePosixPath(file.rfilename) for file in listing.siblings or ()]
        clips = sorted(path for path in paths if str(path.parent) == folder and path.suffix == ".csv")
        for number, clip in enumerate(clips, 1):
            say(f"{number}/{len(clips)} {clip.name}{' is there already' if (out / clip).exists() else ''}")
            # The client would replace a file that differs, and with it a user's edits.
            if not (out / clip).exists():
                hub.hf_hub_download(repository, str(clip), repo_type="dataset", revision=listing.sha, local_dir=out)
    except HFValidationError:
        raise rlx.InputError(f"--repository must look like owner/name, not {repository!r}.") from None
    except Exception as error:  # The client passes on the errors of whichever HTTP library its version uses.
        status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
        if isinstance(error, GatedRepoError | RepositoryNotFoundError) or status in (401, 403):
            raise rlx.InputError(
                f"{repository} on Hugging Face is gone, private or gated. Name a copy with --repository, "
                f"or ask for access on its page and {_LOG_IN}."
            ) from None
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise rlx.RunError(
            f"Could not download {repository} from Hugging Face: {cause}\n"
            "Run the command again to go on where it stopped, or name another copy with --repository."
        ) from None
    if not clips:
        raise rlx.RunError(f"{repository} has no {folder}/*.csv. Name another copy with --repository.")
