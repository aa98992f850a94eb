# Plain FB on the maze, in a few minutes. tests/benchmarks/zero_shot.py scores it.
name: maze_fb

env:
  type: maze
  num_envs: 128
  threads: 1
  waves: 4
  time_limit: 1  # short episodes keep the data spread over the floor; long ones end against the walls

agent:
  type: fb
  z_dim: 64
  batch_size: 256
  forward: {width: 160, layers: 2, members: 1, lr: 2e-3, tau: 0.1}
  backward: {inputs: [state], width: 96, lr: 1.2e-3}
  actor: {width: 128, lr: 2e-3, std: 0.5, noise_clip: 0.1, action_penalty: 0.001}
  discount: 0.9
  q_coef: 0.5
  p_goal: 0.2  # with more goals, every policy learns to stop somewhere
  lr_decay_updates: 93.75%
  warmup_steps: 12_800
  burst_every: 128
  burst_updates: 8

buffers:
  replay: {type: trajectories, capacity: 400_000}

evaluators:
  rewards: {type: reward_tasks, episodes: 16, episode_steps: 100}

train: {env_steps: 204_800, eval_every: 51_200}
