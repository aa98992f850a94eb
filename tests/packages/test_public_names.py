"""A plugin's public names are those of its root."""

import importlib
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_no_module_declares_public_names_unless_its_root_gives_the_module():
    for source in ROOT.glob("plugins/*/src/*/*.py"):
        if re.search(r"^__all__\b.* = ", source.read_text(), re.MULTILINE):
            assert source.stem in dir(importlib.import_module(source.parent.name)), source
