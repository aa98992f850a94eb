"""Reads the `mlflow/` folder of releases 0.1.0 and 0.2.0, which kept a journal of events."""

import json
import os
from pathlib import Path
from typing import Any

OUTBOX = "outbox"
"""Where artifacts waited to be sent."""


def link_fields(folder: Path) -> dict[str, Any]:
    """From the journal's last start. Empty if there is no journal."""
    journal = folder / "journal.jsonl"
    lines = journal.read_bytes().splitlines() if os.access(journal, os.R_OK) else []
    starts = [json.loads(line)["start"] for line in lines if b'"start": {' in line and line.endswith(b'"RUNNING"}')]
    fields = {key: starts[-1].get(key) for key in ("id", "uri", "experiment", "parent", "given") if starts}
    return fields and fields | {"resumes": len(starts) - 1}
