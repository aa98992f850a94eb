# Def-MARL on Safe HalfCheetah 2x3, at laptop size. Its authors published no settings for this task.
name: defmarl_cheetah
env:
  type: safe_cheetah
  num_envs: 128
  scaling: constants
  constraint_scale: 3.0
  tilt_cost: 3.0
  # Whole episodes seldom come near the wall. The first drill is the task itself, which `rlx play` shows. Those of 50
  # steps practise the retreat at the start, and those that begin later practise braking as the wall turns back.
  drills: [[0, 1000], [0, 50], [0, 50], [0, 50], [0, 350], [3.5, 250], [4, 200], [4.5, 150], [5, 150], [5.5, 150]]
agent:
  type: defmarl
  rollout_steps: 50
  chunk_steps: 5
  minibatches: 8
  epochs: 3
  policy_lr: 1.0e-3
  critic_lr: 2.0e-3
  lr_decay_updates: 100%
  discount: 0.98
  trace_decay: 0.93
  network: {policy_layers: 1, value_layers: 1, heads: 1, rnn: none}
  # At the wall's mean speed the discounted cost is then about -0.8, so even at z_min a violation outweighs it.
  reward_scale: 0.005
  z_min: -0.8
  z_max: 0.4
  z_min_share: 0.2
  z_max_share: 0.3
  z_each_rollout: true
  # This asks for 0.9 m to spare.
  safety_margin: 0.8
buffers: {rollout: {type: episodes}}
evaluators:
  safety: {type: safety, episodes: 64, num_envs: 64, env: {drills: [], tilt_cost: 0.0}}
train: {env_steps: 2_400_000, eval_every: 1_200_000}
