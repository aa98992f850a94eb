# The whole body: one policy that walks, jogs, dances and gets up, from what a real G1 senses. About an hour on one core.
# It is made for LAFAN1: run `rlx motions fetch lafan1`, and set env.motions to its folder.
extends: bfm_zero.yaml
name: bfm_zero_long

env:
  with_starter: true  # LAFAN1 seldom crouches or holds its arms up
  clip_seconds: 4  # short, so that the curriculum finds the hard seconds of a motion
  min_clip_height: null
  stride_rate: 1.4
  episode_steps: 250
  standing_probability: 0.05
  action_scale: 7  # a rise folds the hips and knees fully
  rise: starter_rise
  floor_share: 0.14
  lying_probability: 0.1
  randomization: {action_delay: 0.02}

agent:
  actor: {inputs: [state, last_action], width: 256, action_penalty: 0.05}
  practice: {forward: [-0.8, 2.6], correction_scale: 0.36, limb_scale: 0.25}
  rise: true
  discount: 0.96
  return_steps: 2

buffers:
  replay: {capacity: 200_000}

evaluators:
  recovery: {type: recovery}

train: {env_steps: 8_192_000, eval_every: 1_638_400}
