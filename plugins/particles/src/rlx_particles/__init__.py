"""Safe multi-agent particle tasks for rlx."""
