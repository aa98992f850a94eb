"""A plugin for rlx that offers the agent `tiny_ppo`."""
