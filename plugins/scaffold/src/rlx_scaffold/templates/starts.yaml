# What `rlx new-plugin` can start from. `settings` and `test` go into the new plugin's contract test, and keep it quick.

--kind:
  env:
    summary: A point that is rewarded for moving towards the centre
    settings: {num_envs: 4}
  team:
    summary: Points that cross a circle to their goals, and keep clear of each other
    settings: {num_envs: 4}
    recipe: team_recipe.yaml
  agent:
    summary: A linear policy that imitates its best-rewarded actions
  buffer:
    summary: The latest transitions, sampled uniformly
    settings: {capacity: 50}
  evaluator:
    summary: The mean return of whole episodes
  prioritizer:
    summary: A softmax of the scores
    recipe: prioritizer_recipe.yaml

--from:
  fb: &fb
    extends: maze_fb
    settings: &fb_settings {batch_size: 16, warmup_steps: 32, burst_every: 8, burst_updates: 1, z_dim: 4,
                            forward: {width: 8}, backward: {width: 8}, actor: {width: 8}}
    test:
      env: {type: maze, num_envs: 4, threads: 1}
      buffers: &replay_and_clips {replay: {type: trajectories, capacity: 1000}, expert: {type: demonstrations}}
  fb_rnd:
    <<: *fb
    settings: &rnd_settings {<<: *fb_settings, novelty: {width: 8, gather_updates: 2}}
  fb_frontier:
    <<: *fb
    extends: walker_fb
    settings: {<<: *rnd_settings, frontier: {window: 3, candidates: 16, refresh_updates: 2}}
  fb_cpr:
    <<: *fb
    extends: maze_fb_cpr
    settings: &cpr_settings {<<: *fb_settings, expert_window: 4, critic: {width: 8}, discriminator: {width: 8}}
  fb_cpr_aux:
    <<: *fb
    extends: maze_fb_cpr_aux
    settings: {<<: *cpr_settings, aux_critic: {width: 8}}
  bfm_lite:
    extends: bfm_lite
    settings: {batch_size: 16, warmup_steps: 16, burst_every: 4, burst_updates: 1, actor: {width: 8}, critic: {width: 8}}
    test:
      env:
        type: g1
        num_envs: 4
        threads: 1
        groups: [state, last_action, pose, root_velocity, balance, clock, foot_lift, foot_load]
      buffers: *replay_and_clips
  sac:
    extends: sac
    settings: {width: 8, batch_size: 8, warmup_steps: 24, updates_per_step: 0.1}
    test: {buffers: {replay: {type: trajectories, capacity: 1000}}}
  ppo:
    extends: ppo
    settings: {width: 8, rollout_steps: 3, epochs: 2}
    test: {buffers: {rollout: {type: episodes}}}
  defmarl: &defmarl
    extends: defmarl
    settings: {chunk_steps: 2, network: {width: 8, graph_width: 8, message_width: 4, heads: 1}}
    test:
      env: {type: target, num_envs: 2, episode_steps: 4}
      buffers: {rollout: {type: episodes}}
  informarl: {<<: *defmarl, extends: informarl}
  mappo_lagrangian: {<<: *defmarl, extends: mappo_lagrangian}
