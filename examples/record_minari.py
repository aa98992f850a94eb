"""Records random play in the maze as the Minari data set maze/random-v0, for `rlx run fb_offline`."""

from contextlib import closing

import minari
import numpy as np
from minari.data_collector import EpisodeBuffer

import rlx


def record(episodes=1000):
    """One episode in each environment. The maze ends an episode only at its time limit."""
    with closing(rlx.make_env({"env": {"type": "maze", "num_envs": episodes}})) as env:
        first = env.reset()["state"]
        actions = np.random.default_rng(0).uniform(-1, 1, (env.spec.episode_steps, episodes, 2)).astype(np.float32)
        steps = [env.step(action) for action in actions]
    buffers = [
        EpisodeBuffer(
            observations=[first[index], *(step.next_obs["state"][index] for step in steps)],
            actions=list(actions[:, index]),
            rewards=[step.reward[index] for step in steps],
            terminations=[step.terminated[index] for step in steps],
            truncations=[step.truncated[index] for step in steps],
            infos={"physics": np.array([step.info["physics"][index] for step in steps])},
        )
        for index in range(episodes)
    ]
    spaces = {"observation_space": env.spec.observation_space["state"], "action_space": env.spec.action_space}
    minari.create_dataset_from_buffers("maze/random-v0", buffers, **spaces, algorithm_name="uniformly random actions")


if __name__ == "__main__":
    record()
