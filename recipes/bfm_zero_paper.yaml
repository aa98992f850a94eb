# BFM-Zero with its published settings (arXiv 2511.04131). It needs a data-centre GPU and days.
# The paper trains on all 40 LAFAN1 files: pass env.motions=PATH.
name: bfm_zero_paper

env: {type: g1, num_envs: 1024, motions: starter}

agent:
  type: fb_cpr_aux
  z_dim: 256
  precision: tf32
  forward: &ensemble
    inputs: [state, privileged_state, last_action, history_actor]
    kind: residual
    width: 2048
    layers: 6
    embedding_layers: 6  # what the published networks have, though their settings say 2
    lr: 3e-4
  critic: *ensemble
  aux_critic: *ensemble
  actor: {inputs: [state, last_action, history_actor], kind: residual, width: 2048, layers: 6, lr: 3e-4, std: 0.05}
  backward: {inputs: [state, privileged_state], layers: 1, lr: 1e-5}
  discriminator: {inputs: [state, privileged_state], layers: 3, lr: 1e-5}
  discount: 0.98
  ortho_coef: 100
  p_goal: 0.2
  p_expert: 0.6
  p_relabel: 0.8
  expert_window: 8
  reg_coef: 0.05
  aux_coef: 0.02
  scale_aux: true
  mixed_rollouts: true
  z_period: 100
  z_buffer: 8192
  expert_rollout_share: 0.39  # what the published 0.5 comes to, as it is drawn with replacement
  state_sample: 150_000
  warmup_steps: 10_240
  burst_every: 1024
  burst_updates: 16

buffers:
  replay: {type: trajectories, capacity: 5_120_000}
  expert: {type: demonstrations}

evaluators:
  tracking: {type: tracking, window: 1, num_envs: 1024}

prioritizer: {type: emd, evaluator: tracking, mode: exp, high: 2}

train: {env_steps: 384_000_000, eval_every: 9_600_000, checkpoint_every: 9_600_000}
