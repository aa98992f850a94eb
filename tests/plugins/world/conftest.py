import mujoco
import pytest

import rlx
from rlx_world import World
from tests.plugins.world.models import WALKER


@pytest.fixture
def walker():
    return mujoco.MjSpec.from_string(WALKER)


@pytest.fixture
def walker_file(tmp_path):
    file = tmp_path / "walker.xml"
    file.write_text(WALKER)
    return file


@pytest.fixture(scope="session")
def opengl():
    try:
        World("pendulum").picture(0, 8, 8)
    except rlx.InputError as error:
        pytest.skip(str(error))
