# Def-MARL steers three walking robots to their goals, after a few minutes on one core. docs/robot_team.md explains it.
#   rlx run robot_team env.run=runs/RUN
name: robot_team

env:
  type: robot_team
  run: ???
  num_envs: 128
  stand_in: true  # for training only

agent:
  type: defmarl
  epochs: 2
  minibatches: 16
  policy_lr: 1.0e-3
  critic_lr: 2.0e-3
  lr_decay_updates: 100%
  trace_decay: 0.85
  entropy_coef: 0.005
  standardize_over: rollout
  # Few episodes are spent on budgets so small that the team can only meet them by walking through things.
  z_min: -0.1
  z_max: 0.5
  z_min_share: 0.1
  z_max_share: 0.4
  # A robot sees three obstacles, its goal and two robots, with its view turned towards the goal.
  network: {nearest: [3, 1, 2], facing: 1, reach: 5, value_scale: 0.2, rnn: none}

buffers: {rollout: {type: episodes}}

evaluators:
  safety: {type: safety, episodes: 64, env: {stand_in: false}}

train: {env_steps: 1_638_400}
