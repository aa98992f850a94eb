# FB on the maze from a fixed set of transitions. docs/offline.md has the commands and the results.
# It needs data: give buffers.replay.run=RUN, buffers.replay.minari_id=ID or buffers.replay.minari_folder=PATH.
extends: maze_fb.yaml
name: fb_offline

buffers:
  replay: {type: dataset}

evaluators:
  reward_tasks: {type: reward_tasks}

train: {env_steps: null, updates: 4000, eval_every: 2000}
