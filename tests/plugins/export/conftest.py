import shutil

import pytest

from tests.plugins.export import runs


@pytest.fixture
def arm(tmp_path_factory):
    return runs.arm(tmp_path_factory.getbasetemp() / "export_arm")


@pytest.fixture
def quadruped(tmp_path_factory):
    return runs.quadruped(tmp_path_factory.getbasetemp() / "export_quadruped")


@pytest.fixture
def deployed(tmp_path_factory):
    return runs.g1(tmp_path_factory.getbasetemp() / "export_g1")


@pytest.fixture
def folder(deployed, tmp_path):
    """A copy of the G1's folder, which a test may edit."""
    return shutil.copytree(deployed[1], tmp_path / "out")
