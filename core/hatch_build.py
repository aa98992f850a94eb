"""Puts the repository's recipes into the wheel and the source archive, so that they can be found by name."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ShipRecipes(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # An editable install reads them from the checkout, and a source archive has them in place already.
        if version != "editable" and not (root / "src/rlx/recipes").is_dir():
            target = "src/rlx/recipes" if self.target_name == "sdist" else "rlx/recipes"
            build_data["force_include"][str(root.parent / "recipes")] = target
