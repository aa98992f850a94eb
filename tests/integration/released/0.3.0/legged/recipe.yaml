format: 2
name: legged
seed: 0
device: cpu
env:
  type: legged
  num_envs: 4
  motions: starter
  with_starter: false
  motion_format:
    fps: null
    quaternion: auto
    angles: auto
    lengths: auto
    joint_order: auto
    joints_23: auto
    up: auto
    empty_rows: refuse
    files: []
  clip_seconds: 1.0
  min_clip_height: null
  groups: [state, last_action, pose, root_velocity, balance, clock, foot_lift, foot_load]
  default_pose: nominal
  stride_rate: 1.5
  noise: true
  randomize: true
  randomization:
    mass: [0.95, 1.05]
    friction: [0.5, 1.25]
    center_of_mass: 0.02
    joint_offset: 0.02
    action_delay: 0.0
  pushes:
    interval: [1.0, 3.0]
    linear: 0.5
    angular: 0.5
  payload:
    mass: 1.0
    link: null
    position: null
  terrain:
    kind: rough
    size: null
  self_collision: true
  lying_probability: 0.0
  floor_share: 0.0
  rise: null
  standing_probability: 0.1
  episode_steps: 13
  fallen_steps: 1
  fallen_height: null
  threads: 1
  model: inputs/dog.urdf
  robot:
    axes: null
    locked: []
    joints: null
    pose: {}
    torque_limit: {}
    kp: {}
    kd: {}
    armature: {}
    feet: null
    first_feet: null
    no_touch: null
    pairs: null
  repair: true
  action_scale: null
  substeps: null
agent:
  type: bfm_lite
  actor:
    width: 8
    layers: 2
    lr: 0.005
    inputs: [state, last_action, root_velocity, balance, foot_load]
    std: 0.085
    action_penalty: 0.6
    change_penalty: 0.7
  critic:
    width: 8
    layers: 2
    lr: 0.001
    inputs: [state, last_action, root_velocity, balance, foot_load]
    foresight_coef: 1.0
    tau: 0.08
  estimator: null
  discriminator:
    width: 8
    layers: 2
    lr: 0.001
    gp_coef: 1.0
  nearness:
    legs:
      weight: 1.7
      scale: 0.4
    trunk:
      weight: 0.15
      scale: 0.3
    tilt:
      weight: 0.15
      scale: 0.25
    height:
      weight: 0.1
      scale: 0.12
    forward:
      weight: 1.6
      scale: 0.6
    sideways:
      weight: 1.3
      scale: 0.5
    turn:
      weight: 1.5
      scale: 1.35
    foot_lift:
      weight: 0.35
      scale: 0.04
    swing_load: 0.42
  practice:
    p_steady: 0.25
    p_join: 0.15
    p_random_velocity: 0.8
    p_other_limb: 0.5
    forward: [-0.6, 1.2]
    sideways: 0.7
    turn: 1.8
    seconds: 4.0
  batch_size: 16
  discount: 0.95
  return_steps: 4
  reg_coef: 0.3
  aux_coef: 0.03
  aux_weights:
    penalty_action_rate: -0.02
    penalty_ankle_roll: -2.0
    penalty_imbalance: 0.0
  expert_window: 4
  velocity_gain: [1.0, 1.0, 1.0]
  backward_gain: 1.0
  lr_decay_updates: 100%
  precision: float32
  threads: 1
  state_sample: 8
  warmup_steps: 16
  burst_every: 4
  burst_updates: 2
buffers:
  replay:
    type: trajectories
    on_device: false
    capacity: 48
  expert:
    type: demonstrations
    on_device: false
evaluators:
  tracking:
    type: tracking
    motions: null
    window: 4
    decay: 1.0
    fall_penalty: 0.3
    travel_penalty: 1.0
    wrong_prompts: false
    num_envs: 256
    video: false
prioritizer:
  type: emd
  mode: exp
  low: 0.5
  high: 2.0
  scale: 2.0
  evaluator: tracking
train:
  env_steps: 96
  updates: null
  minutes: null
  action_repeat: 2
  overlap: false
  eval_every: 96
  checkpoint_every: null
  log_every: 48
  keep_checkpoints: 1
  save_replay: true
  best_metric: null
  best_mode: null
  init_from: null
