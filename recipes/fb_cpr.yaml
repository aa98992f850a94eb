# FB-CPR on the G1, in a few minutes.
extends: fb.yaml
name: fb_cpr

agent:
  type: fb_cpr
  discriminator: {inputs: [pose], width: 128}
  critic: {inputs: [state], width: 64, lr: 1e-3}
  p_goal: 0.2
  p_expert: 0.6
  p_relabel: 0.8
  expert_window: 8
  reg_coef: 0.01

buffers:
  expert: {type: demonstrations}

prioritizer: {type: emd, evaluator: tracking, mode: exp, high: 3}
