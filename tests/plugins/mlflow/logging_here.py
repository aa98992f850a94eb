"""The listener with its sender in this process, to save the sender's start-up."""

import json
import shutil
from pathlib import Path

import rlx
from rlx_mlflow.listener import MlflowListener
from rlx_mlflow.sender import Sender
from rlx_mlflow.settings import MlflowSettings

RECIPE = {"name": "toy", "seed": 3, "agent": {"type": "fb", "lr": 3e-4, "layers": [8, 8], "tied": True}}


class SenderHere:
    def __init__(self, journal, uri, tell):
        self.journal, self.uri = journal, uri

    def is_alive(self):
        return True

    def finish(self):
        Sender(self.journal, self.uri).deliver(last=True)


def start(folder="one", recipe=RECIPE, resumed_at=None, **settings):
    folder = Path("runs", folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    (folder / "summary.json").write_text("{}")
    run = rlx.RunInfo(
        name=recipe["name"], folder=folder, recipe=recipe, provenance={"git": "abc123"}, resumed_at=resumed_at
    )
    return MlflowListener(MlflowSettings(**settings), run)


def end(listener, client, status="finished"):
    listener.on_end(status)
    return client.get_run(listener.summary()["run_id"])


def points(client, run, name):
    return sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, name))


def artifact(client, run, name):
    return Path(client.download_artifacts(run.info.run_id, name)).read_bytes()


def as_release_0_1_0(folder, client, run):
    """Takes from a run, and from its store, all that release 0.1.0 did not write."""
    folder = Path(folder, "mlflow")
    events = [json.loads(line) for line in (folder / "journal.jsonl").read_text().splitlines() if line]
    events[0]["start"] = {key: events[0]["start"][key] for key in ("uri", "id", "name", "experiment", "parent")}
    size = (folder / "journal.jsonl").write_text("".join(f"\n{json.dumps(event)}\n" for event in events))
    receipt = {"uri": events[0]["start"]["uri"], "run_id": run.info.run_id, "offset": size}
    (folder / "receipt.json").write_text(json.dumps(receipt))
    shutil.rmtree(folder / "sent", ignore_errors=True)
    for tag in {"rlx.folder", "rlx.sent"} & run.data.tags.keys():
        client.delete_tag(run.info.run_id, tag)
