"""Makes the shipped run `g1` from a finished run of `bfm_zero`: python plugins/humanoid/ship_g1.py RUN"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

import rlx

OUT = Path(__file__).parent / "src/rlx_humanoid/g1"
STATES = 12_000
"""How many visited states are kept for inferring reward prompts. As float16, they keep the folder under 3 MB."""

if __name__ == "__main__":
    run = rlx.load(sys.argv[1])
    if run.recipe["env"]["motions"] != "starter_gaits":
        sys.exit("only a run on the built-in motions may be shipped: LAFAN1's licence forbids more")
    state = run.agent.state_dict()
    rows = np.random.default_rng(0).permutation(state["recent_states"]["rows"])[:STATES].astype(np.float16)
    shutil.rmtree(OUT, ignore_errors=True)
    weights = {"weights": state["weights"], "recent_states": {"rows": rows, "pushed": len(rows)}}
    rlx.store(run.recipe, weights, ["name=g1"], OUT)
    (OUT / ".lock").unlink(missing_ok=True)
    shutil.copy(run.folder / "provenance.json", OUT)
    (OUT / "summary.json").write_text(json.dumps(run.summary | {"checkpoint": None}, indent=2))
    scores = [row for row in run.history() if any(key.startswith("eval/") for key in row)]
    (OUT / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in scores))
