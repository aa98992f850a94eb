# BFM-Zero that also learns to balance. docs/fb.md explains each departure from bfm_zero.yaml.
extends: bfm_zero.yaml
name: bfm_zero_long

env:
  num_envs: 32
  groups: [state, pose, balance]
  episode_steps: 300
  fallen_steps: 9
  fallen_height: 0.4
  lying_probability: 0.02

agent:
  forward: {inputs: [state, balance]}
  actor: {inputs: [state, balance], std: 0.1, noise_clip: 0.1}
  aux_critic: {inputs: [state, balance], width: 128, discount: 0.93, tau: 0.02, pessimism: 0.25}
  discount: 0.6
  aux_coef: 0.1
  center_aux: true
  z_period: 25
  expert_rollout_steps: 50
  warmup_steps: 1024
  burst_every: 32
  burst_updates: 2

train: {action_repeat: 3, env_steps: 576_000, eval_every: 96_000, checkpoint_every: 96_000}
