# The settings of walker_fb on DeepMind Control's cheetah.
extends: walker_fb.yaml
name: cheetah_fb

env:
  type: cheetah
  # The torso's height and pitch, its forward speed and its rate of pitching.
  subgroups: {torso: [0, 1, 8, 10]}

agent: {z_dim: 5}
