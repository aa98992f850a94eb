name: toy
seed: 3
env:
  type: drift
  num_envs: 4
agent:
  type: regressor
  optimiser:
    learning_rate: 0.05
buffers:
  replay: {type: ring}
evaluators:
  distance: {type: distance}
prioritizer: {type: proportional, evaluator: distance}
train:
  env_steps: 120
  eval_every: 40
  checkpoint_every: 40
  log_every: 20
