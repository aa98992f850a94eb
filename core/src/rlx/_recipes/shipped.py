"""The recipes that come with rlx."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def shipped_recipes() -> dict[str, Path]:
    """Each file by its name: from the wheel, or from the checkout in an editable install."""
    packaged = _PACKAGE / "recipes"
    folder = packaged if packaged.is_dir() else _PACKAGE.parents[2] / "recipes"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}
