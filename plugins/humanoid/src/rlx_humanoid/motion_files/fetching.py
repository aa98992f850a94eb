"""Downloads public motion sets from Hugging Face."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import huggingface_hub as hub
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

import rlx

_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


@dataclass(frozen=True)
class MotionSet:
    repository: str
    folder: str
    """Where the G1's clips are. Other robots' clips have the same names in other folders."""
    terms: str


MOTION_SETS = {
    "lafan1": MotionSet(
        repository="lvhaidong/LAFAN1_Retargeting_Dataset",
        folder="g1",
        terms=(
            "LAFAN1 is by Ubisoft La Forge, retargeted to the G1 by Unitree. Its licence is CC BY-NC-ND 4.0:\n"
            "non-commercial use only, with credit, and no sharing of altered copies.\n"
            "https://creativecommons.org/licenses/by-nc-nd/4.0/"
        ),
    )
}


def fetch(name: str, out: Path, repository: str | None, say: Callable[[str], None]) -> Path:
    """Downloads the clips that `out` lacks, and gives the folder that holds them."""
    if name not in MOTION_SETS:
        raise rlx.InputError(f"There is no motion set named {name!r}. There is: {', '.join(MOTION_SETS)}.")
    motion_set = MOTION_SETS[name]
    repository = repository or motion_set.repository
    say(motion_set.terms)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise rlx.InputError(f"{out}: cannot be written to: {error.strerror}.") from None
    gated = (
        f"{repository} on Hugging Face is gated, or closed to your token. Ask for access on its page, then {_LOG_IN}."
    )
    try:
        listing = hub.HfApi().dataset_info(repository, timeout=30)
        paths = [PurePosixPath(file.rfilename) for file in listing.siblings or ()]
        clips = sorted(path for path in paths if str(path.parent) == motion_set.folder and path.suffix == ".csv")
        for number, clip in enumerate(clips, 1):
            # The client would replace a file that differs, and with it a user's edits.
            if (out / clip).exists():
                say(f"{number}/{len(clips)} {clip.name} is there already")
                continue
            say(f"{number}/{len(clips)} {clip.name}")
            hub.hf_hub_download(repository, str(clip), repo_type="dataset", revision=listing.sha, local_dir=out)
    except HFValidationError:
        raise rlx.InputError(f"--repository must look like owner/name, not {repository!r}.") from None
    except GatedRepoError:
        raise rlx.InputError(gated) from None
    except RepositoryNotFoundError:
        raise rlx.InputError(
            f"Hugging Face has no open set {repository}. Name a copy with --repository. If it is private, {_LOG_IN}."
        ) from None
    except Exception as error:  # The client passes on the errors of whichever HTTP library its version uses.
        if getattr(getattr(error.__cause__, "response", None), "status_code", None) in (401, 403):
            raise rlx.InputError(gated) from None
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise rlx.RunError(
            f"Could not download {repository} from Hugging Face: {cause}\n"
            "Run the command again to go on where it stopped, or name another copy with --repository."
        ) from None
    if not clips:
        raise rlx.RunError(f"{repository} has no {motion_set.folder}/*.csv. Name another copy with --repository.")
    return out / motion_set.folder
