# FB-CPR-Aux with a linear B, whose actor brings the mean of B to z. Stored runs of release 0.1.0 have these settings.
name: matching_g1

env:
  type: g1
  num_envs: 32
  motions: starter  # or a file, folder or glob
  groups: [state, pose, balance]  # `balance` shows a fall coming, but a real robot would have to estimate it
  default_pose: motions_mean  # the action penalty pulls toward this pose
  episode_steps: 300
  fallen_steps: 9  # without this and the next three, nearly all data is of a robot on the floor
  fallen_height: 0.4
  lying_probability: 0.02
  standing_probability: 0.3

agent:
  type: fb_cpr_aux
  z_dim: 34  # the 33 numbers that B reads, and a constant
  normalize_z: false
  batch_size: 256
  # A linear B holds the whole pose, and F can always predict it.
  backward: {inputs: [pose], layers: 0, normalize: false, lr: 1e-3}
  forward: {inputs: [state, balance], embedding_layers: 0, shortcut: true, width: 64, members: 1, lr: 1e-3}
  actor:
    inputs: [state, balance]
    embedding_layers: 0
    shortcut: true
    width: 128
    lr: 5e-4
    std: 0.06
    noise_clip: 0.1
    action_penalty: 0.2
    overshoot_penalty: 1
    compare_decoded: true
  discriminator: {inputs: [pose], width: 32}
  critic: {inputs: [state], embedding_layers: 0, width: 32, members: 1, lr: 1e-3}
  aux_critic:
    inputs: [state, balance]
    embedding_layers: 0
    width: 128
    lr: 1e-3
    discount: 0.96  # balance needs a longer horizon than tracking
    tau: 0.02
    pessimism: 0.1
  discount: 0.3  # a joint reaches its target within a few steps
  ortho_coef: 100
  p_goal: 0.2
  p_expert: 0.6
  p_relabel: 0.8
  expert_window: 8
  reg_coef: 0.01  # low, because a small discriminator and critic are unreliable after so little training
  aux_coef: 0.25  # more keeps the robot up for longer, and less follows the legs' motion more closely
  aux_weights: {penalty_action_rate: -0.02}  # the critic does not see the last action, so this is noise to it
  center_aux: true  # keeps the critic's values near zero
  scale_aux: true
  mixed_rollouts: true
  z_period: 25
  z_buffer: 8192
  expert_rollout_share: 0.5
  expert_rollout_steps: 50
  warmup_steps: 1024
  burst_every: 32
  burst_updates: 2
  lr_decay_updates: 20_000  # the whole run: scale it with train.env_steps

buffers:
  replay: {type: trajectories, capacity: 400_000}
  expert: {type: demonstrations}

evaluators:
  tracking: {type: tracking, window: 8}

prioritizer: {type: emd, evaluator: tracking, mode: exp, high: 2}

# An action that is held has an effect that a small critic can tell from noise.
train: {action_repeat: 3, env_steps: 960_000, eval_every: 240_000}
