# The published BFM-Zero, narrowed to fit one 24 GB card. It has not been run on a GPU.
# The replay stays in the host's memory: rlx check says how much. Pass env.motions=PATH.
extends: bfm_zero_paper.yaml
name: bfm_zero_gpu

agent:
  forward: &ensemble {width: 1024, layers: 4, embedding_layers: 2}
  critic: *ensemble
  aux_critic: *ensemble
  actor: {width: 1024, layers: 4}
  precision: auto
  compile: true

buffers:
  replay: {capacity: 2_048_000}

train: {env_steps: 96_000_000, eval_every: 4_800_000, checkpoint_every: 4_800_000}
