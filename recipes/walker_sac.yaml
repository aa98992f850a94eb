# SAC on one of the walker's tasks, in about seven minutes on one core. Another task: env.task=stand
name: walker_sac

env: {type: walker, task: walk, num_envs: 16}

agent:
  type: sac
  width: 128
  layer_norm: true
  lr: 1e-3
  tau: 0.01
  actor_every: 2
  discount: 0.98
  initial_temperature: 0.1
  warmup_steps: 4000
  updates_per_step: 0.1875

buffers:
  replay: {type: trajectories, capacity: 1_000_000}

evaluators:
  returns: {type: returns, episodes: 10, episode_steps: 1000}

train: {env_steps: 576_000, eval_every: 96_000, action_repeat: 2}
