# The published BFM-Zero, narrowed to fit one 24 GB card, and a quarter as long. It has not been run on a GPU.
# The replay stays in the host's memory: rlx check says how much. Pass env.motions=PATH.
extends: bfm_zero_paper.yaml
name: bfm_zero_gpu

# These come from bfm_zero_long, and not from the paper.
env:
  randomization: {action_delay: 0.02}
evaluators:
  tracking: {fall_penalty: 0.3, travel_penalty: 1}  # EMD alone can be low while the robot lies, or steps on the spot
  recovery: {type: recovery}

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
