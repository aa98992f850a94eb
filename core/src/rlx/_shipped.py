"""The recipes that come with rlx, and the index of components beside them."""

import json
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_SHIPPED = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parents[2] / "recipes"
"""In the wheel, or in the checkout of an editable install."""


def shipped_recipes() -> dict[str, Path]:
    """Each file by its name."""
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.yaml"))}


def how_to_install(kind: str, name: str) -> str | None:
    """The advice for a component that the index beside the shipped recipes lists."""
    folders = json.loads((_SHIPPED / "components.json").read_bytes())[kind].get(name)
    return f"To install it, run in a checkout of rlx: pip install {folders}" if folders else None
