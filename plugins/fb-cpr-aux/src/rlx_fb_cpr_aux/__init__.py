"""FB-CPR with auxiliary rewards (BFM-Zero) for rlx."""
