# FB-CPR-Aux on the maze: it also pays for each step in a puddle. tests/benchmarks/routes.py shows the effect.
extends: maze_fb_cpr.yaml
name: maze_fb_cpr_aux

agent:
  type: fb_cpr_aux
  aux_critic: {width: 64, members: 1, lr: 2e-3, tau: 0.2}
  aux_coef: 0.3
