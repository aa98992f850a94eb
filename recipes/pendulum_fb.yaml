# Plain FB on the pendulum, in a few minutes. tests/benchmarks/zero_shot.py scores it.
extends: maze_fb.yaml
name: pendulum_fb

env:
  type: pendulum
  timestep: 0.01
  frame_skip: 10
  damping: 0.3  # without it, a steady torque spins the pendulum ever faster
  initial_noise: 3.14  # training episodes start at any angle
  observe_direction: true

agent:
  z_dim: 32
  forward: {width: 96}
  actor: {width: 96}
  discount: 0.95
  p_goal: 0.3
  lr_decay_updates: 90.91%

train: {env_steps: 140_800, eval_every: 35_200}
