# Def-MARL on Safe HalfCheetah 2x3, at laptop size. Its authors published no settings for this task.
extends: ../defmarl.yaml
name: defmarl_cheetah
env: {type: safe_cheetah, num_envs: 32}
agent:
  rollout_steps: 200
  chunk_steps: 20
  minibatches: 8
  epochs: 3
  policy_lr: 5.0e-4
  critic_lr: 1.0e-3
  lr_decay_updates: 500
  network: {nearest: null, policy_layers: 1, value_layers: 1}
  # With the discount of 0.99, this makes the discounted cost about minus the speed in m/s. The wall averages 3.6.
  reward_scale: 0.01
  z_min: -4.0
  z_max: 1.0
evaluators: {safety: {episodes: 16}}
train: {env_steps: 3_200_000, eval_every: 320_000}
