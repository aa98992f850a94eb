"""From a recipe and its overrides to typed settings."""

from pathlib import Path


def shipped_recipes() -> dict[str, Path]:
    """Each file by its name: from the wheel, or from the checkout in an editable install."""
    package = Path(__file__).resolve().parents[1]
    folder = package / "recipes" if (package / "recipes").is_dir() else package.parents[2] / "recipes"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}
