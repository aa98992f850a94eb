"""The root project, the parts' metadata and the import linter agree with the folders."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PARTS = {
    path.parent.relative_to(ROOT).as_posix(): tomllib.loads(path.read_text())["project"]
    for path in [ROOT / "core/pyproject.toml", *ROOT.glob("plugins/*/pyproject.toml")]
}
MODULES = {path.parent.name for part in PARTS for path in (ROOT / part).glob("src/*/__init__.py")}
CORE = {path: path.read_text() for path in (ROOT / "core/src/rlx").rglob("*.py") if "testing" not in path.parts[-3:]}


def test_the_core_stays_thin():
    assert 0 < sum(text.count("\n") for text in CORE.values()) <= 4600


def test_the_core_names_no_plugin_robot_or_heavy_library():
    # `rlx_buffers` is also the name of a hook.
    words = [
        *MODULES - {"rlx", "rlx_buffers"},
        *(project["name"] for folder, project in PARTS.items() if folder != "core"),
    ]
    words += ["g1", "legged", "humanoid", "team", "ray", "mlflow", "mujoco", "torch", "bfm_zero", "defmarl", "fb"]
    pattern = re.compile(rf"\b({'|'.join(words)})\b", re.IGNORECASE)
    assert {path.name: found for path, text in CORE.items() if (found := pattern.findall(text))} == {}


def test_the_root_project_installs_every_part_by_path():
    wanted = {f"{project['name']} @ {{root:uri}}/{folder}" for folder, project in PARTS.items()}
    assert set(PROJECT["project"]["dependencies"]) == wanted


@pytest.mark.parametrize("folder", sorted(PARTS))
def test_parts_pin_each_other_to_a_version_that_no_public_index_can_have(folder):
    project, version = PARTS[folder], PROJECT["project"]["version"]
    extras = [needed for extra in project.get("optional-dependencies", {}).values() for needed in extra]
    own = {needed for needed in project["dependencies"] + extras if needed.startswith("rlx")}
    assert "+" in version
    assert project["version"] == version
    assert own <= {f"{other['name']}=={version}" for other in PARTS.values()}


def test_no_part_allows_a_typer_that_crashes_with_the_current_click():
    floors = [needed for project in PARTS.values() for needed in project["dependencies"] if needed.startswith("typer")]
    assert min(tuple(map(int, floor.removeprefix("typer>=").split("."))) for floor in floors) >= (0, 18)


def test_the_import_linter_knows_every_package():
    linter = PROJECT["tool"]["importlinter"]
    assert set(linter["root_packages"]) == MODULES
    assert {name.strip() for layer in linter["contracts"][0]["layers"] for name in layer.split("|")} == MODULES


def test_the_import_linter_refuses_what_it_should(tmp_path):
    refused = {
        ("rlx.work", "rlx_fb"),
        ("rlx_fb.work", "rlx_fb_cpr.work"),
        ("rlx_emd.work", "rlx_world"),
        ("rlx_gym.work", "rlx._private"),
        ("rlx_fb_cpr.other", "rlx_fb.work"),
    }
    allowed = {
        ("rlx_fb.other", "rlx_toolkit"),
        ("rlx_prompts.work", "rlx_protocols"),
        ("rlx_humanoid.work", "rlx_world"),
    }
    for module in MODULES:
        (tmp_path / module).mkdir()
        for name in ("__init__", "work", "_private"):
            (tmp_path / module / f"{name}.py").touch()
    for importer, imported in refused | allowed:
        (tmp_path / f"{importer.replace('.', '/')}.py").write_text(f"import {imported}\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--config", ROOT / "pyproject.toml"]
    variables = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode == 1
    assert {pair for pair in refused | allowed if f"{pair[0]} -> {pair[1]} " in result.stdout} == refused
