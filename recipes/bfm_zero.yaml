# BFM-Zero for a laptop. docs/fb.md explains each departure from bfm_zero_paper.yaml.
name: bfm_zero

env:
  type: g1
  num_envs: 64
  motions: starter  # or a file, folder or glob
  groups: [state, pose]
  default_pose: motions_mean  # the action penalty pulls toward this pose
  episode_steps: 200
  fallen_steps: 10  # without this and the next, nearly all data is of a robot on the floor
  lying_probability: 0.05

agent:
  type: fb_cpr_aux
  z_dim: 32  # keep it at or below the 33 numbers that B reads, or tracking worsens with training
  batch_size: 256
  forward: {inputs: [state], width: 128, lr: 1e-3}
  backward: {inputs: [pose], width: 128, layers: 1}
  actor: {inputs: [state], width: 128, lr: 5e-4, action_penalty: 1}
  discriminator: {inputs: [pose], width: 128}
  critic: &critic {inputs: [state], width: 64, lr: 1e-3}
  aux_critic: *critic
  discount: 0.8
  ortho_coef: 100
  p_goal: 0.2
  p_expert: 0.6
  p_relabel: 0.8
  expert_window: 8
  reg_coef: 0.01
  aux_coef: 0.002
  scale_aux: true
  mixed_rollouts: true
  z_period: 50
  z_buffer: 8192
  expert_rollouts: true
  expert_rollout_steps: 100
  expert_rollout_share: 0.5
  warmup_steps: 4096
  burst_every: 64
  burst_updates: 1

buffers:
  replay: {type: trajectories, capacity: 500_000}
  expert: {type: demonstrations}

evaluators:
  tracking: {type: tracking, window: 8}

prioritizer: {type: emd, evaluator: tracking, mode: exp, high: 3}

train: {env_steps: 960_000, eval_every: 192_000, checkpoint_every: 192_000}
