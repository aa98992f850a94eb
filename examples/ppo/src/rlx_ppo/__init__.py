"""A plugin for rlx that offers the agent `ppo`."""
