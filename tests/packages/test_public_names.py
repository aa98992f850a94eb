"""A plugin's public names are those of its root."""

import importlib
import re
from importlib.metadata import entry_points
from pathlib import Path

import pytest

import rlx
import rlx_export
import rlx_prompts

ROOT = Path(__file__).resolve().parents[2]


def test_no_module_declares_public_names_unless_its_root_gives_the_module():
    for source in ROOT.glob("plugins/*/src/*/*.py"):
        if re.search(r"^__all__\b.* = ", source.read_text(), re.MULTILINE):
            assert source.stem in dir(importlib.import_module(source.parent.name)), source


def test_published_names_are_the_packages_own_objects():
    points = entry_points(group="rlx.names")
    assert points.names >= {"agent_tools", "torch_tools", "HasPhysics", "TeamSpec", "sweep", "compare"}
    assert points.names.isdisjoint(rlx.__all__)
    for point in points:
        assert getattr(rlx, point.name) is point.load()
        if not point.attr:
            assert importlib.import_module(f"rlx.{point.name}") is point.load()
    assert rlx_prompts.export_onnx is rlx_export.export_onnx
    with pytest.raises(AttributeError, match="an installed plugin has the name 'HasWings'"):
        _ = rlx.HasWings
