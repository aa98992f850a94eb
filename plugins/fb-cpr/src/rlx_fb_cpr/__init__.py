"""FB with conditional policy regularisation for rlx."""
