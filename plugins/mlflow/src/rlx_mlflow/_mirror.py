"""Replays a run's folder into a store. Live logging, `rlx sync` and `rlx ui` all do so through `Mirror`."""

import math
import time
from pathlib import Path

from mlflow.entities import Metric, Param, Run, RunTag

import rlx
from rlx_mlflow import _contents, _labels, _store
from rlx_mlflow._contents import Point, as_key
from rlx_mlflow._link import FOLDER_TAG, Link, read_json
from rlx_sweep import as_text, settings_of

_STATUS = {"finished": "FINISHED", "interrupted": "KILLED", "failed": "FAILED"}


class Mirror:
    """Sends what the store lacks, which it learns from the store itself. After an error, make a new one."""

    def __init__(self, link: Link, uri: str, restore: bool = False) -> None:
        """With `restore`, a run that was deleted in the UI comes back."""
        self._link, self._uri = link, uri
        self._client = client = _store.open_store(uri)
        self._folder = rlx.load(link.folder)
        runs = sorted(_store.runs_of(client, link), key=lambda run: run.data.tags.get(FOLDER_TAG) != str(link.folder))
        run = next(filter(self._is_own, runs), None)
        if run and run.info.lifecycle_stage != "active":
            if not restore:
                raise rlx.RunError("it was deleted there; `rlx sync` brings it back once it has ended")
            _store.require_active(client, run.info.experiment_id)
            for run_id in filter(None, (run.data.tags.get(_store.PARENT_TAG), run.info.run_id)):
                client.restore_run(run_id)
        self._begin(run)

    def _is_own(self, run: Run) -> bool:
        """A run of another path is this folder's if it was moved from there, and has all the run's points."""
        if (owner := Path(run.data.tags.get(FOLDER_TAG, self._link.folder))).resolve() == self._link.folder:
            return True
        if (other := Link.read(owner)) and other.id == self._link.id and other.store() == self._uri:
            return False
        return _results(self._stored_points(run)) <= set(_contents.points(self._read_metrics()))

    def _begin(self, run: Run | None) -> None:
        """Takes over a run, or else a new one, and sends the recipe."""
        client, link = self._client, self._link
        seconds = read_json(link.folder / "summary.json").get("seconds", 0)
        changed = max(file.stat().st_mtime for file in link.folder.glob("*.json*"))
        self._run = run = run or _store.create_run(client, link, int(1000 * (changed - seconds)))
        self._id: str = run.info.run_id
        self._stored = self._stored_points(run)
        self._ahead = _results(self._stored)
        self._sent_rows, self._last_step, self._is_labelled = b"", 0, False
        self._uploaded: dict[str, int] = {}

        # MLflow never changes a parameter, so what the Nth resume changes goes under resumeN/.
        logged = run.data.params
        self._prefix = prefix = f"resume{link.resumes}/" if logged and link.resumes else ""
        params = []
        for name, value in settings_of(self._folder.recipe).items():
            keys = [*(as_key(f"resume{number}/{name}") for number in range(link.resumes, 0, -1)), as_key(name)]
            latest = next((logged[key] for key in keys if key in logged), None)
            if latest != (text := as_text(value)[:6000]) and as_key(prefix + name) not in logged:
                params.append(Param(as_key(prefix + name), text))
        facts = read_json(link.folder / "provenance.json")
        tags = {f"{prefix}rlx.{key}": value for key, value in facts.items()} | {FOLDER_TAG: str(link.folder)}
        if "git_commit" in facts and not prefix:
            tags["mlflow.source.git.commit"] = facts["git_commit"]
        client.log_batch(self._id, [], params, [RunTag(as_key(key), tags[key]) for key in tags], synchronous=True)

    def replay(self, has_ended: bool) -> str:
        """Sends what is new in the folder, and returns the id of the MLflow run."""
        client, link, stamp = self._client, self._link, self._link.stamp()
        summary = self._folder.summary if has_ended else {}
        rows = self._read_metrics()
        if not rows.startswith(self._sent_rows):  # A resume has cut the file back to its checkpoint.
            self._begin(client.get_run(self._id))
        points = list(_contents.points(rows[len(self._sent_rows) :]))
        self._ahead.difference_update(points)
        self._last_step = points[-1][1] if points else self._last_step
        if any(step < self._last_step or summary.get("status") == "finished" for _, step, _ in self._ahead):
            # The folder has passed a point of the store without repeating it, and MLflow cannot take points back.
            client.update_run(self._id, "KILLED", f"abandoned {link.folder.name}")
            client.set_tag(self._id, "rlx.abandoned", "true", synchronous=True)
            self._begin(None)
            return self.replay(has_ended)

        now = time.time_ns() // 1_000_000
        new = [point for point in points if _comparable(*point) not in self._stored]
        metrics = [Metric(key, math.nan if value is None else value, now, step) for key, step, value in new]
        client.log_batch(self._id, metrics, synchronous=True)
        self._sent_rows = rows
        scores = [key for key, _, _ in points if key.startswith("eval/")]
        if scores and "rlx.score" not in self._run.data.tags:
            best = self._folder.recipe.get("train", {}).get("best_metric")
            self._run.data.tags["rlx.score"] = score = as_key(best) if best else scores[0]
            client.set_tag(self._id, "rlx.score", score, synchronous=True)
        if has_ended or not self._is_labelled:
            _labels.set_status(client, self._run, _STATUS.get(summary.get("status", ""), "RUNNING"), summary)
            self._is_labelled = True
        self._upload()  # Last, so that a store that refuses artifacts still gets the rest.
        link.write_receipt(self._uri, self._id, stamp if has_ended else None)
        return self._id

    def _upload(self) -> None:
        client, run_id, folder = self._client, self._id, self._link.folder
        files = {f"{self._prefix}recipe.yaml": folder / "recipe.yaml"} | _contents.artifacts(folder)
        for name, file in files.items():
            place, changed = name.rpartition("/")[0] or None, file.stat().st_mtime_ns
            if self._uploaded.get(name) == changed:
                continue
            may_be_there = self._stored and name not in self._uploaded and name.startswith("eval/")
            if not (may_be_there and name in [info.path for info in client.list_artifacts(run_id, place)]):
                if file.name == "table.csv":
                    client.log_text(run_id, _contents.rounded(file), name)
                else:
                    client.log_artifact(run_id, str(file), place)
            self._uploaded[name] = changed

    def _read_metrics(self) -> bytes:
        file = self._link.folder / "metrics.jsonl"
        return file.read_bytes().rpartition(b"\n")[0] if file.exists() else b""

    def _stored_points(self, run: Run) -> set[Point]:
        histories = (self._client.get_metric_history(run.info.run_id, key) for key in run.data.metrics)
        return {_comparable(point.key, point.step, point.value) for history in histories for point in history}


def _comparable(key: str, step: int, value: float | None) -> Point:
    """A speed differs each time that a step is repeated. MLflow stores infinity as the largest float."""
    return key, step, value if value is not None and abs(value) < 1e308 and not key.startswith("speed/") else None


def _results(points: set[Point]) -> set[Point]:
    return {point for point in points if not point[0].startswith("speed/")}
