"""Upgrades the MLflow runs of release 0.1.0, which had no tags for their folder and for what they were sent."""

from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run

from rlx_mlflow import database, ownership
from rlx_mlflow.journal import Journal


def with_tags(client: MlflowClient, run: Run, journal: Journal, store_file: Path | None) -> Run:
    """The count of what was sent stood in the receipt alone."""
    if ownership.SENT in run.data.tags:
        return run
    receipt, run_id = journal.last_receipt(), run.info.run_id
    taken = receipt.offset if receipt.run_id == run_id else 0
    sent = next((ownership.mark(event, offset) for event, offset in journal.read() if offset == taken), "0")
    # This folder may be a copy. The original lay beside the store, or else beside this one.
    first = journal.starts()[0]
    places = [place.with_name(first["name"]) for place in (store_file, journal.run_folder) if place]
    owner = next((place for place in places if Journal(place).first_id() == first["id"]), places[-1])
    tags = {ownership.FOLDER: str(owner), ownership.SENT: sent}
    if run.info.lifecycle_stage == "active":
        for key, value in tags.items():
            client.set_tag(run_id, key, value, synchronous=True)
    run.data.tags.update(tags)
    return run


def orphaned_artifacts(store_file: Path, run_id: str) -> Path:
    """Where a run that the store has lost left its artifacts. Its folder kept no copy of them."""
    return database.artifact_folder(store_file) / run_id / "artifacts"
