# bfm_zero.yaml with wider networks and six times the steps.
extends: bfm_zero.yaml
name: bfm_zero_long

agent:
  forward: {width: 96}
  actor: {width: 192, action_penalty: 0.1}
  aux_critic: {width: 192}
  aux_coef: 0.15  # a better critic keeps the robot up with less say
  lr_decay_updates: 120_000

buffers:
  replay: {capacity: 1_000_000}

train: {env_steps: 5_760_000, eval_every: 576_000}
