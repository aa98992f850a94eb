"""What rlx's PyTorch agents are built from."""
