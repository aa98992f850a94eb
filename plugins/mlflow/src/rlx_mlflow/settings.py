"""The recipe's `mlflow` section."""

from typing import Annotated

from pydantic import AfterValidator, Field

import rlx
from rlx_mlflow import _uris


class MlflowSettings(rlx.Settings):
    """Where a run is logged."""

    enabled: bool = True
    """Whether to log at all. The environment variable `RLX_MLFLOW=0` also turns logging off."""
    uri: Annotated[str, AfterValidator(_uris.check)] | None = None
    """The tracking URI. By default `MLFLOW_TRACKING_URI` if it is set, else the SQLite file `runs/mlflow.db`."""
    experiment: str | None = Field(default=None, min_length=1, max_length=256)
    """By default `MLFLOW_EXPERIMENT_NAME` if it is set, else the recipe's name."""
    parent: str | None = Field(default=None, min_length=1, max_length=250)
    """Runs of one experiment that give the same name nest under one MLflow run. By default a sweep's runs do."""
