# The settings of walker_fb on DeepMind Control's cheetah.
extends: walker_fb.yaml
name: cheetah_fb

env:
  type: cheetah
  # All of the observation but the legs' angles, as for the walker.
  subgroups: {motion: [0, 1, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
