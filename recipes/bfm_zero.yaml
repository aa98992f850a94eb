# BFM-Zero for a laptop: a G1 that walks, turns and waves from prompts, after 10 to 15 minutes on two cores.
# docs/bfm_zero.md explains each departure from bfm_zero_paper.yaml.
name: bfm_zero

env:
  type: g1
  num_envs: 256
  motions: starter_gaits  # or a file, folder or glob
  groups: [state, last_action, gait, pd_targets, balance, clock, foot_load]
  default_pose: motions_mean
  stride_rate: 1.3
  episode_steps: 200  # short, so that many steps are taken from the clips' own states
  standing_probability: 0.1
  # The robot never trains on the floor, and so does not learn to get up.
  min_clip_height: 0.4
  lying_probability: 0
  fallen_height: 0.38
  fallen_steps: 1
  threads: 1  # the other core updates the networks

agent:
  type: fb_cpr_aux
  z_dim: 11  # the eight numbers that B reads, one more for each sphere, and a constant
  batch_size: 512
  # One sphere for the velocity, and one for the feet, the pitch and the height.
  backward: {inputs: [gait], layers: 0, spheres: [[0, 1, 2], [3, 4, 5, 7, 8]], lr: 1e-3}
  forward:
    inputs: &robot [state, last_action, gait, balance, foot_load]
    kind: swish
    width: 192
    members: 1
    value_head: true
    lr: 1e-3
    tau: 0.08
  actor: {inputs: *robot, kind: swish, width: 192, lr: 7e-4, std: 0.17, noise_clip: 0.06, action_penalty: 0.035, every: 2}
  discriminator: {inputs: [state], width: 64, lr: 1e-3, every: 8}
  critic: {inputs: [state], kind: swish, width: 48, members: 1, lr: 1e-3, tau: 0.05, every: 2}
  aux_critic: {inputs: [state, last_action, foot_load], kind: swish, width: 48, members: 1, lr: 1e-3, tau: 0.05, every: 2}
  discount: 0.95
  return_steps: 4
  ortho_coef: 100
  q_coef: 2
  # Wide ranges keep B from spending its resolution on standing still.
  practice: {forward: [-0.7, 1.5], sideways: 0.8, turn: 2.6, p_steady: 0.45, p_random_velocity: 0.9, p_own: 0.4, reward_sharpness: 30}
  feedforward: true
  gait_clock: true
  end_at_fall: true
  mirror: true
  expert_window: 8
  reg_coef: 0.0004  # both are multiplied by the size of F . z, which is about 170
  aux_coef: 0.0007
  aux_weights: {penalty_action_rate: -0.02, penalty_ankle_roll: -2, penalty_imbalance: 0}
  center_aux: true
  scale_aux: true
  precision: auto
  threads: 1
  state_sample: 40_000
  warmup_steps: 5_000
  burst_every: 256
  burst_updates: 4
  lr_decay_updates: 100%

buffers:
  replay: {type: trajectories, capacity: 100_000}  # a larger one holds on to the first falls for too long
  expert: {type: demonstrations}

evaluators:
  tracking: {type: tracking, window: 8, fall_penalty: 0.3, travel_penalty: 1}

prioritizer: {type: emd, evaluator: tracking, mode: exp, high: 2}

train: {action_repeat: 2, overlap: true, env_steps: 3_072_000, eval_every: 1_024_000}
