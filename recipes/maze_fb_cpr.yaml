# FB-CPR with the EMD curriculum on the maze, whose demonstrations all pass north of the block.
name: maze_fb_cpr

env: {type: maze, num_envs: 128, threads: 1, waves: 3, time_limit: 1}

agent:
  type: fb_cpr
  z_dim: 12
  batch_size: 256
  forward: {width: 96, members: 1, lr: 2e-3, tau: 0.2}
  backward: {inputs: [waves], width: 64, lr: 1e-3}  # the position alone, which is all that a goal needs
  actor: {width: 64, lr: 2e-3, std: 0.4, noise_clip: 0.1, action_penalty: 0.001}
  discriminator: {inputs: [waves], width: 32, lr: 1e-3, gp_coef: 3}
  critic: {width: 64, members: 1, lr: 2e-3, tau: 0.2}
  discount: 0.97
  q_coef: 0.5
  p_goal: 0.5
  p_expert: 0.4
  p_relabel: 0.8
  expert_window: 8
  reg_coef: 0.1
  mixed_rollouts: true
  lr_decay_updates: 83.33%
  warmup_steps: 12_800
  burst_every: 128
  burst_updates: 8

buffers:
  replay: {type: trajectories, capacity: 100_000}
  expert: {type: demonstrations}

evaluators:
  tracking: {type: tracking, window: 8}

prioritizer: {type: emd, evaluator: tracking, mode: lin, low: 0.02, high: 1}

train: {env_steps: 76_800, eval_every: 19_200}
