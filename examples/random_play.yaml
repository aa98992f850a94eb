# Saves a replay of uniformly random actions in the maze, as data for the recipe fb_offline. It never updates.
name: random_play

env: {type: maze, num_envs: 64, threads: 1}
agent: {type: fb, z_dim: 24, z_period: 25, warmup_steps: 1e9}
buffers:
  replay: {type: trajectories, capacity: 200_000}
train: {env_steps: 100_000}
