import pytest

from tests.plugins.legged import dog


@pytest.fixture
def model(tmp_path):
    return dog.write(tmp_path)[0]
