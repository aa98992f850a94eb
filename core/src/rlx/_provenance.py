"""What a run was made with."""

import platform
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from rlx._registry import Registry

_LIBRARIES = ("numpy", "torch", "mujoco", "gymnasium")


def provenance(registry: Registry) -> dict[str, str]:
    """Package versions, and the git state of the working directory."""
    facts = {"python": platform.python_version(), "platform": platform.platform(), **registry.versions}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            facts[library] = version(library)
    with suppress(OSError, subprocess.SubprocessError):
        facts["git_commit"] = _git("rev-parse", "HEAD")
        facts["git_dirty"] = "true" if _git("status", "--porcelain", "--untracked-files=no") else "false"
    return facts


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=True, timeout=5
    ).stdout.strip()
