# FB-CPR with the EMD curriculum on a robot of your own. docs/own_robot.md explains it.
name: arm

env:
  type: mujoco
  model: arm.xml
  demonstrations: clips
  num_envs: 64
  frame_skip: 5  # 20 actions a second
  time_limit: 4
  initial_noise: 0.3

agent:
  type: fb_cpr
  z_dim: 16
  batch_size: 256
  forward: {width: 64, lr: 2e-3, tau: 0.05}
  backward: {width: 64, lr: 5e-4}
  actor: {width: 64, lr: 1e-3, action_penalty: 0.01}
  discriminator: {width: 64, lr: 5e-4}
  critic: {width: 64, lr: 1e-3, tau: 0.05}
  discount: 0.8
  p_goal: 0.2
  p_expert: 0.6
  p_relabel: 0.8
  expert_window: 4
  reg_coef: 0.05
  mixed_rollouts: true
  z_period: 20
  expert_rollout_steps: 40
  expert_rollout_share: 0.5
  warmup_steps: 3200
  burst_every: 64
  burst_updates: 2

buffers:
  replay: {type: trajectories, capacity: 100_000}
  expert: {type: demonstrations}

evaluators:
  tracking: {type: tracking, window: 4}

prioritizer: {type: emd, evaluator: tracking, mode: lin, low: 0.05, high: 1}

train: {env_steps: 96_000, eval_every: 19_200}
