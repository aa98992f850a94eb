import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tiny runs are quicker on one thread and without MLflow; the tests of either turn it back on.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["RLX_MLFLOW"] = "0"
# ONNX Runtime would report its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real robot and motion files, whose licences keep them out of this repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real robot and motion files are not on this machine")
    return folder
