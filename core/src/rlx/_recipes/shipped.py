"""The recipes that come with rlx."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

RELEASES = ("0.1.0",)
"""The folders, newest first, that keep recipes as they were before they were replaced."""


def earlier_version(path: Path, release: str) -> str | None:
    """The name under which that release's version of a shipped recipe is kept, if `path` is one and has one."""
    shipped, name = shipped_recipes(), f"{release}/{path.stem}"
    return name if name in shipped and shipped.get(path.stem) == path.resolve() else None


def shipped_recipes() -> dict[str, Path]:
    """Each file by its name: from the wheel, or from the checkout in an editable install."""
    packaged = _PACKAGE / "recipes"
    folder = packaged if packaged.is_dir() else _PACKAGE.parents[2] / "recipes"
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.rglob("*.yaml"))}
