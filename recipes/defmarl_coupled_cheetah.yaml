# Def-MARL on Safe Coupled HalfCheetah 4x3, at laptop size.
extends: defmarl_cheetah.yaml
name: defmarl_coupled_cheetah
env:
  type: safe_coupled_cheetah
  constraint_scale: 1.0
  # Each cheetah has half the mass and the same motors, and so turns over more easily.
  tilt_cost: 5.0
  # They start with 5 m to spare, and need no retreat, but must learn to hold back.
  drills: [[0, 1000], [0, 50], [0, 50], [0, 50], [0, 100], [0, 350], [4.5, 150], [5, 150], [5.5, 150], [6.5, 100]]
agent: {z_max_share: 0.4}
