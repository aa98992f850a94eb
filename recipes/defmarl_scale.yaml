# Def-MARL on Target with 8 agents, for use with any number: `rlx eval RUN env.num_agents=512`.
extends: defmarl_target.yaml
name: defmarl_scale
# A larger team then meets the same density, and goals no farther away.
env: {num_agents: 8, num_envs: 96, keep_density: true, goal_range: 2}
agent:
  network: {nearest: [2, 1, 3], value_scale: 0.2, last_reward: false}
  # Trips are longer than with 3 agents. A larger scale would make the largest budget too small for them.
  reward_scale: 1.3
evaluators: {safety: {episodes: 64}}
train: {env_steps: 2_457_600, eval_every: 614_400}
