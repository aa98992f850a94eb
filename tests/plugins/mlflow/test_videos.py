"""The evaluators' videos arrive in a real store."""

from pathlib import Path

import rlx
from tests.plugins.prompts.homing import RECIPE


def test_videos_and_the_scores_of_single_tasks_arrive(project, client, sync):
    evaluators = {
        "tracking": {"type": "tracking", "video": True},
        "reward_tasks": {"type": "reward_tasks", "video": True, "episode_steps": 3, "tasks": ["east", "2 * north"]},
        "goals": {"type": "goals", "video": True, "episode_steps": 3},
    }
    run = rlx.run(RECIPE | {"evaluators": evaluators, "train": {"updates": 1}})
    run_id = sync()
    for key in evaluators:
        for name in ("best.gif", "worst.gif"):
            sent = Path(client.download_artifacts(run_id, f"eval/{key}/{1:012d}/{name}", str(project))).read_bytes()
            assert sent.startswith(b"GIF89a")
            assert sent == (run.folder / "evaluations" / key / name).read_bytes()
    metrics = client.get_run(run_id).data.metrics
    assert sorted(value for name, value in metrics.items() if name.startswith("eval/reward_tasks/return/")) == [1, 2]
