# The agent's settings of bfm_zero.yaml that need no clips and no legged robot, with B on the whole observation.
name: walker_like_bfm_zero

env: {type: walker, num_envs: 64, episode_steps: 500, threads: 1}

agent:
  type: fb
  z_dim: 25
  batch_size: 512
  backward: {layers: 0, spheres: [[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23]], lr: 1e-3}
  forward: {kind: swish, width: 192, members: 1, value_head: true, lr: 1e-3, tau: 0.08}
  actor: {kind: swish, width: 192, lr: 7e-4, std: 0.17, noise_clip: 0.06, action_penalty: 0.015, every: 2}
  discount: 0.95
  return_steps: 4
  ortho_coef: 100
  q_coef: 2
  threads: 1
  warmup_steps: 5_000
  burst_every: 64
  burst_updates: 2
  lr_decay_updates: 100%

buffers:
  replay: {type: trajectories, capacity: 100_000}

evaluators:
  rewards: {type: reward_tasks}

train: {action_repeat: 2, env_steps: 1_024_000, eval_every: 1_024_000}
