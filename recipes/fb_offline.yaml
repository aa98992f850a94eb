# FB on the maze from a fixed set of transitions. docs/offline.md has the commands.
# It needs data: give buffers.replay.run=RUN, buffers.replay.minari_id=ID or buffers.replay.minari_folder=PATH.
name: fb_offline

env: {type: maze, threads: 1}  # only the evaluator steps it

agent:
  type: fb
  z_dim: 24
  batch_size: 256
  forward: {width: 96, lr: 2e-3, tau: 0.05}
  backward: {width: 64, lr: 5e-4}
  actor: {width: 64, lr: 1e-3, std: 0.3, action_penalty: 0.001}
  discount: 0.95

buffers:
  replay: {type: dataset}

evaluators:
  reward_tasks: {type: reward_tasks}

train: {updates: 4000, eval_every: 2000}
