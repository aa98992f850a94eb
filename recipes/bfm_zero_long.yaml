# bfm_zero.yaml with wider networks and four times the steps. It has not been trained to its end.
extends: bfm_zero.yaml
name: bfm_zero_long

agent:
  forward: {width: 256}
  actor: {width: 256}

buffers:
  replay: {capacity: 200_000}

train: {env_steps: 12_288_000, eval_every: 2_048_000, checkpoint_every: 1_024_000}
