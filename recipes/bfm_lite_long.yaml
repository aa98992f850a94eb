# bfm_lite.yaml for nearly four times as many steps, with a policy that reads only what a real G1 senses, and a delay.
extends: bfm_lite.yaml
name: bfm_lite_long

env:
  groups: [state, last_action, history_actor, pose, root_velocity, balance, clock, foot_lift, foot_load]
  stride_rate: 1.5
  randomization: {action_delay: 0.02}

agent:
  estimator: {inputs: [state, last_action, history_actor]}
  actor: {width: 256}
  critic: {width: 256}
  discount: 0.96
  velocity_gain: [1.25, 1.35, 1.7]
  backward_gain: 1.2

buffers:
  replay: {capacity: 200_000}

train: {env_steps: 10_240_000, eval_every: 2_560_000}
