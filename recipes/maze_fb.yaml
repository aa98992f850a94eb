# Plain FB on the maze, in a few minutes. docs/zero_shot.md has the results.
name: maze_fb

env: {type: maze, num_envs: 64, threads: 1}

agent:
  type: fb
  z_dim: 24
  batch_size: 256
  forward: {width: 96, lr: 2e-3, tau: 0.05}
  backward: {width: 64, lr: 5e-4}
  actor: {width: 64, lr: 1e-3, std: 0.3, action_penalty: 0.001}
  discount: 0.95
  z_period: 25
  warmup_steps: 6400
  burst_every: 64
  burst_updates: 2

buffers:
  replay: {type: trajectories, capacity: 200_000}

train: {env_steps: 192_000}
